import datetime

from hypothesis import given, settings
from hypothesis import strategies as st

TWO_HANDS = [
    ("hold, forceps, none | idle, none, none", 0, 1),
    ("hold, forceps, none | cut, none, none", 1, 4),
]


def tier(name, key, place, value):
    kind = "REF" if "ANNOTATION_REF" in place else "ALIGNABLE"
    return (
        f'<TIER TIER_ID="{name}"><ANNOTATION><{kind}_ANNOTATION ANNOTATION_ID="{key}" {place}>'
        f"<ANNOTATION_VALUE>{value}</ANNOTATION_VALUE></{kind}_ANNOTATION></ANNOTATION></TIER>"
    )


def test_a_document_with_a_dependent_tier(write, timeline):
    slots = "".join(f'<TIME_SLOT TIME_SLOT_ID="t{s}" TIME_VALUE="{s}000"/>' for s in (0, 1, 4))
    tiers = (
        tier("Left verb", "a", 'TIME_SLOT_REF1="t0" TIME_SLOT_REF2="t4"', "hold")
        + tier("Left tool", "b", 'ANNOTATION_REF="a"', "forceps")
        + tier("RightHand", "c", 'TIME_SLOT_REF1="t1" TIME_SLOT_REF2="t4"', "cut")
    )
    text = f"<ANNOTATION_DOCUMENT><TIME_ORDER>{slots}</TIME_ORDER>{tiers}</ANNOTATION_DOCUMENT>"
    assert timeline(write("op.eaf", text)) == {"op": TWO_HANDS}


def test_an_export_with_a_column_per_tier(write, timeline):
    text = """Begin Time - msec\tEnd Time - msec\tDuration - msec\tLeft hand\tRight hand
0\t4000\t4000\thold, forceps\t
1000\t4000\t3000\t\tcut
"""
    assert timeline(write("op.txt", text)) == {"op": TWO_HANDS}


def test_among_several_tiers_the_user_chooses(write, refusal, labels):
    path = write(
        "op.txt", "Speech\t\t0.0\t1.0\thello\nWork\t\t0.0\t2.0\tcut\nwork\t\t2.0\t3.0\tsew"
    )
    assert "--column activity=TIER" in refusal(path)
    assert labels(path, columns={"activity": "Work"}) == {"op": ["cut", "sew"]}


TIME_FORMATS = {
    "clock": lambda ms: f"0{datetime.timedelta(seconds=ms // 1000)}.{ms % 1000:03}",
    "seconds": lambda ms: str(ms / 1000),
    "milliseconds": str,
}


@settings(max_examples=80)
@given(
    formats=st.sets(st.sampled_from(list(TIME_FORMATS)), min_size=1),
    participant=st.sampled_from([[], [""], ["surgeon"]]),
    duration=st.booleans(),
    quote=st.sampled_from(["", '"']),
    start=st.integers(0, 3_000_000),
    value=st.sampled_from(["cut", "7", "2 clips"]),
)
def test_every_choice_of_an_export_by_row(
    write, timeline, formats, participant, duration, quote, start, value
):
    moments = (start, start + 1500, 1500)[: 2 + duration]
    times = [spell(ms) for ms in moments for name, spell in TIME_FORMATS.items() if name in formats]
    line = "\t".join(quote + cell + quote for cell in ("Steps", *participant, *times, value))
    expected = [(value, start / 1000, (start + 1500) / 1000)]
    assert timeline(write("op.txt", line + "\n")) == {"op": expected}
