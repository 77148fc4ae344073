import json

import pytest

from hf_surg.data import read_cases


def document(*steps):
    keys = ("start", "end", "label_name")
    return json.dumps({"phases": [], "steps": [dict(zip(keys, s, strict=True)) for s in steps]})


def test_steps_are_sorted_named_and_merged(write, timeline):
    steps = [(2000, 3500, "s2_trocar_placement"), (0, 500, "s0_null"), (500, 2000, "s0_null")]
    path = write("SBP01.mp4.json", document(*steps))
    assert timeline(path) == {"SBP01": [("null", 0, 2), ("trocar placement", 2, 3.5)]}
    assert read_cases(path)[0]["site"] == "Strasbourg"


@pytest.mark.parametrize(
    ("step", "cause"),
    [((9, 1, "cut"), "before its start"), ((0, 1, ""), "blank"), (("nan", 1, "cut"), "no number")],
)
def test_a_bad_step_is_named(write, refusal, step, cause):
    message = refusal(write("BBP01.mp4.json", document(step)))
    assert "BBP01.mp4.json: step 1" in message and cause in message


def test_the_real_files_give_the_sequences_of_the_tables(real_data, labels):
    folder = real_data / "activities"
    bern, strasbourg = (labels(table) for table in sorted(folder.glob("tables/multibypass_*.csv")))
    assert len(bern) == len(strasbourg) == 70
    assert labels(folder / "multibypass140") == bern | strasbourg
