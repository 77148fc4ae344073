from collections import defaultdict
from statistics import mean

import pytest

from hf_surg.data import fingerprints, prepare, synthetic
from hf_surg.data.synthetic.cases import SIZES


def test_cases_are_sized_like_the_papers():
    lengths = defaultdict(list)
    for split in synthetic.activities().splits.values():
        for case in split.to_list():
            lengths[case["procedure"], case["site"]].append(len(case["activities"]))
            hands = {tuple(a["hand"] for a in step["actions"]) for step in case["activities"]}
            assert hands == {("left", "right")}
    assert {key: len(found) for key, found in lengths.items()} == {k: SIZES[k][0] for k in SIZES}
    for key, (_, usual, _) in SIZES.items():
        assert mean(lengths[key]) == pytest.approx(usual, rel=0.3)


@pytest.mark.parametrize("generate", [synthetic.activities, synthetic.instructions])
def test_the_seed_decides(generate):
    first, again, other = (fingerprints(generate(seed, 0.1).splits["train"]) for seed in (0, 0, 1))
    assert first == again != other


@pytest.mark.parametrize("generate", [synthetic.activities, synthetic.instructions])
def test_it_is_called_synthetic(generate, tmp_path):
    assert "Synthetic" in str(prepare(generate(scale=0.1), tmp_path / "out"))
    assert "**Synthetic data.**" in (tmp_path / "out" / "README.md").read_text()
