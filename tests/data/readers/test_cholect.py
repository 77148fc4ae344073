import json
from itertools import groupby

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hf_surg.data import load

TRIPLETS = {"0": "grasper,retract,liver", "1": "hook,dissect,cystic_duct"}
SPELT = ["grasper, retract, liver", "hook, dissect, cystic duct"]


@pytest.fixture
def video(write, tmp_path):
    """Writes the same frames in both layouts."""

    def video(frames):
        # In the order of text, where frame 10 comes before frame 2.
        numbered = sorted((str(number), keys) for number, keys in enumerate(frames))
        annotations = {n: [[key] + [-1] * 14 for key in keys or [-1]] for n, keys in numbered}
        document = {"categories": {"triplet": TRIPLETS}, "annotations": annotations}
        write("t50/labels/VID01.json", json.dumps(document))
        write("t45/dict/triplet.txt", "".join(f"{key}:{name}\n" for key, name in TRIPLETS.items()))
        flags = (f"{n},{int(0 in keys)},{int(1 in keys)}\n" for n, keys in numbered)
        write("t45/triplet/VID01.txt", "".join(flags) + ",,\n")
        return tmp_path / "t50", tmp_path / "t45"

    return video


@given(st.lists(st.lists(st.integers(0, 1), max_size=3), min_size=1, max_size=14))
def test_both_layouts_give_the_runs_of_each_set(video, timeline, frames):
    t50, t45 = map(timeline, video(frames))
    seconds = [" | ".join(SPELT[key] for key in sorted({*keys})) or "idle" for keys in frames]
    assert t50 == t45
    assert [(label, end - start) for label, start, end in t50["VID01"]] == [
        (label, len(list(run))) for label, run in groupby(seconds)
    ]


def test_frames_with_their_labels_are_instructions(video, picture, refusal):
    folder, _ = video([[0], [], [0, 1]])
    picture("t50/videos/VID01/000000.png")
    assert "000002.png: missing" in refusal(folder, format="cholect50-frames")
    picture("t50/videos/VID01/000002.png")
    rows = load(folder, format="cholect50-frames").splits["train"]
    assert rows["captions"] == [[SPELT[0]], ["; ".join(SPELT)]]
    assert rows["procedure"] == ["VID01"] * 2


def test_a_row_with_too_few_flags_is_named(video, write, refusal):
    video([[0]])
    assert "VID01.txt, row 2" in refusal(write("t45/triplet/VID01.txt", "0,1,0\n1,1\n"))


def test_the_real_labels_give_the_listed_captions(real_data):
    folder = real_data / "captions" / "cholect50_val_frames"
    native = load(folder / "labels" / "VID73.json", format="cholect50-frames").splits["train"]
    listed = map(json.loads, (folder / "metadata.jsonl").read_text().splitlines())
    texts = [row["text"] for row in listed if row["procedure"] == "VID73"]
    assert native["captions"] == [[text.replace(",", ", ").replace("_", " ")] for text in texts]
