TABULAR = """Observation id\top 1

Media file(s)
Player #1\tvideo.mp4

Time\tMedia file path\tSubject\tBehavior\tModifier 1\tStatus
1.500\tvideo.mp4\t\tcut\tskin\tSTART
2.000\tvideo.mp4\t\tbleeding\tNone\tPOINT
4.250\tvideo.mp4\t\tcut\tskin\tSTOP
"""


def test_tabular_events(write, timeline):
    expected = [("cut, skin", 1.5, 4.25), ("bleeding", 2, 2)]
    assert timeline(write("a.tsv", TABULAR)) == {"op 1": expected}


def test_an_unpaired_start_names_its_row(write, refusal):
    message = refusal(write("a.tsv", TABULAR.rsplit("4.250")[0]))
    assert "a.tsv, row 7" in message and "unpaired" in message


def test_aggregated_events_with_a_subject_for_each_hand(write, timeline):
    text = """Observation id,Subject,Behavior,Modifiers,Behavior type,Start (s),Stop (s)
007,Left hand,hold,forceps|skin,STATE,0.0,4.0
007,Right hand,cut,scalpel|skin,STATE,1.0,4.0
007,Nurse,talk,,STATE,2.0,3.0
"""
    assert timeline(write("a.csv", text))["007"] == [
        ("hold, forceps, skin | idle, none, none", 0, 1),
        ("hold, forceps, skin | cut, scalpel, skin", 1, 4),
    ]
