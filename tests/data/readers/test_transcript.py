from hypothesis import given, settings
from hypothesis import strategies as st

from hf_surg.data import load


def test_jigsaws_is_known_among_its_other_files(write, tmp_path):
    write("transcriptions/Suturing_B001.txt", "80 219 G1 \n220 370 G5 \n")
    write("kinematics/Suturing_B001.txt", "0.5 0.25 -0.75 0.125\n")
    write("meta_file_Suturing.txt", "Suturing_B001\tN\t13\n")
    data = load(tmp_path)
    [case] = data.splits["train"].to_list()
    assert (data.origins[0].name, case["procedure"]) == ("JIGSAWS", "suturing")
    assert [(a["label"], a["start"]) for a in case["activities"]] == [("G1", None), ("G5", None)]


def test_a_bad_line_is_named(write, refusal):
    assert "op.txt, row 3" in refusal(write("op.txt", "0 5 cut\n\n6 sew\n"))


@settings(max_examples=80)
@given(
    separator=st.sampled_from([" ", "   ", "\t", ",", ", ", ";"]),
    quote=st.sampled_from(["", '"']),
    steps=st.lists(st.sampled_from(["G1", "cut skin", "2 clips", "None"]), min_size=1),
)
def test_any_separator_gives_the_same_segments(write, timeline, separator, quote, steps):
    expected = [(label, 500 * n + 0.5, 500 * n + 9.25) for n, label in enumerate(steps)]
    lines = (separator.join(f"{quote}{c}{quote}" for c in (a, b, text)) for text, a, b in expected)
    assert timeline(write("op.txt", "\n".join(lines))) == {"op": expected}
