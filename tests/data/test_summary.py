from collections import Counter

import pytest

from hf_surg.data import load, summarise
from hf_surg.data.summary import likely_misspellings


def test_the_summary_says_what_was_read(write):
    rows = "".join(f"{n},incision,train\n{n},suture,train\n" for n in range(3))
    summary = summarise(load(write("a.csv", f"case,step,split\n{rows}3,incison,test\n")))
    assert (summary.splits, summary.items, summary.distinct) == ({"train": 3, "test": 1}, 7, 3)
    assert summary.vocabulary == {"words": 3} and summary.rare == ["incison"]
    assert "4 (train 3, test 1)" in str(summary) and "'incison' and 'incision'" in str(summary)


def test_a_misspelt_instrument_is_found_inside_actions(write):
    text = "case,verb,tool\n1,hold,forceps\n1,pull,forceps\n1,hold,forcpes\n"
    assert summarise(load(write("a.csv", text))).misspellings == [("forcpes", "forceps")]


@pytest.mark.parametrize("slip", ["opn skin", "open skiin", "open skim", "opne skin", "open_skin"])
def test_one_slip_is_a_likely_misspelling(slip):
    assert likely_misspellings(Counter({"open skin": 9, slip: 1})) == [(slip, "open skin")]


def test_numbered_and_short_labels_differ_on_purpose():
    assert not likely_misspellings(Counter(["step 1", "step 2", "arm A", "arm B", "cut", "put"]))
