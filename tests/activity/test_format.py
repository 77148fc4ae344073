"""Format 1, pinned: these files must always open, and mean what they meant."""

import json
import zlib

import numpy as np
import pytest
import torch

import hf_surg
from hf_surg import ActivityLSTMConfig, ActivityLSTMForNextActivity

LABELS = ["hook, cut, duct", "hook, cut, duct; clip, hold, vein", "rinse"]
CONFIG = {
    "format_version": 1,
    "id2label": dict(enumerate(LABELS)),
    **{"num_words": 7, "num_parts": 3, "parts_per_activity": 2, "num_ngrams": 2},
    **{"word_size": 4, "activity_size": 4, "hidden_size": 4, "temperature": 0.5},
}
SHAPES = {
    "default": {"members_per_family": 2, "timed": True, "blend": [0.8, 0.2]},
    "paper": {"window": 3},
}
PINNED = {
    "default": [0.391631, 0.466379, 0.141989, 29.979177],
    "paper": [0.381338, 0.188442, 0.43022, 0],
}


@pytest.mark.parametrize("preset", SHAPES)
def test_weights_keep_their_names_and_meaning(preset, tmp_path):
    model = ActivityLSTMForNextActivity(
        ActivityLSTMConfig(preset=preset, **CONFIG, **SHAPES[preset])
    )
    for name, tensor in model.state_dict().items():
        waves = np.sin(zlib.crc32(name.encode()) % 1000 + np.arange(tensor.numel()) ** 2)
        waves = waves / 2 if tensor.is_floating_point() else 2 + waves
        tensor.copy_(torch.from_numpy(waves).view_as(tensor))
    model.ngrams.copy_(torch.tensor([[0, -1, -1, -1, -1, -1, 1, 2], [0, -1, -1, -1, -1, 1, 3, 1]]))
    model.median_seconds.fill_(30)
    model.save_pretrained(tmp_path)
    saved = {"processor_class": "ActivityProcessor", "labels": LABELS, "actions": [[], [], []]}
    (tmp_path / "processor_config.json").write_text(json.dumps(saved))

    history = [{"label": LABELS[n % 3], "start": 9.0 * n} for n in (0, 2, 4, 5, 6, 8, 9)]
    answers = sorted(hf_surg.pipeline(tmp_path)(history), key=lambda answer: answer["label"])
    found = [answer["score"] for answer in answers] + [answers[0].get("seconds_to_next", 0)]
    assert found == pytest.approx(PINNED[preset], rel=2e-5)
