import gzip

import pytest


def event(name, minute, transition="complete"):
    return (
        f'<event><string key="concept:name" value="{name}"/><string key="Activity" value="x"/>'
        f'<string key="lifecycle:transition" value="{transition}"/>'
        f'<date key="time:timestamp" value="2024-03-01T09:{minute:02}:00.000+01:00"/></event>'
    )


def log(*traces):
    named = (f'<trace><string key="concept:name" value="007"/>{t}</trace>' for t in traces)
    defaults = '<global scope="event"><string key="concept:name" value="none"/></global>'
    return f'<log xmlns="http://www.xes-standard.org/">{defaults}{"".join(named)}</log>'.encode()


@pytest.mark.parametrize(("name", "pack"), [("a.xes", bytes), ("a.xes.gz", gzip.compress)])
def test_traces_are_cases_and_starts_pair_with_completions(write, timeline, name, pack):
    first = event("sew", 9) + event("cut", 1, "start") + event("cut", 3)
    assert timeline(write(name, pack(log(first, event("tie", 5))))) == {
        "007": [("cut", 0, 120), ("sew", 480, 480)],
        "007 #2": [("tie", 0, 0)],
    }


def test_an_unpaired_start_names_its_event(write, refusal):
    message = refusal(write("a.xes", log(event("cut", 1) + event("sew", 2, "start"))))
    assert "a.xes, event 2" in message and "unpaired" in message
