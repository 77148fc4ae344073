from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hf_surg.data import fingerprints, load
from hf_surg.data.splits import folds, hold_back, with_test_split
from hf_surg.errors import UserError

GROUPS = st.lists(st.integers(0, 12), min_size=2).filter(lambda groups: len(set(groups)) > 1)


@given(GROUPS, st.floats(0.01, 0.99), st.integers(0, 9))
def test_a_group_lies_on_one_side_whatever_the_order(groups, fraction, seed):
    kept, held = hold_back(groups, fraction, seed)
    assert kept and held and sorted(kept + held) == list(range(len(groups)))
    assert {groups[row] for row in kept}.isdisjoint(groups[row] for row in held)
    _, again = hold_back(groups[::-1], fraction, seed)
    assert {groups[::-1][row] for row in again} == {groups[row] for row in held}


@given(GROUPS, st.integers(0, 9))
def test_folds_are_even_and_keep_groups_whole(groups, seed):
    pairs = set(zip(groups, folds(groups, 2, seed), strict=True))
    sizes = Counter(fold for _, fold in pairs)
    assert len(pairs) == len(set(groups)) and abs(sizes[0] - sizes[1]) <= 1


def test_impossible_splits_are_refused():
    with pytest.raises(UserError, match="fraction"):
        hold_back([1, 2], 1, 0)
    with pytest.raises(UserError, match="3 folds"):
        folds([1, 2], 3, 0)


def test_each_site_gives_its_share_and_the_seed_decides(write):
    rows = "".join(f"{n},cut,{'Bern' if n < 20 else 'Lyon'}\n" for n in range(30))
    data = load(write("a.csv", "case,step,site\n" + rows))
    first, again, other = (with_test_split(data, 0.2, seed).splits["test"] for seed in (0, 0, 1))
    assert Counter(first["site"]) == Counter(other["site"]) == {"Bern": 4, "Lyon": 2}
    assert first.to_list() == again.to_list() != other.to_list()


def test_a_case_given_twice_stays_on_one_side(write):
    text = "case,step\n" + "".join(f"{n},cut\n" for n in range(10))
    splits = with_test_split(load([write("a.csv", text), write("b.csv", text)]), 0.5, 0).splits
    assert set(fingerprints(splits["train"])).isdisjoint(fingerprints(splits["test"]))


def test_images_are_split_by_procedure(write, picture):
    rows = "".join(f"{picture(f'{n}.png').name},Cut.,op {n % 5}\n" for n in range(15))
    data = load(write("metadata.csv", "file_name,text,procedure\n" + rows))
    splits = with_test_split(data, 0.2, 0).splits
    assert len(splits["test"]) == 3
    assert set(splits["train"]["procedure"]).isdisjoint(splits["test"]["procedure"])


@pytest.mark.parametrize("seed", range(6))
def test_procedures_that_share_an_image_stay_on_one_side(write, picture, seed):
    rows = "".join(f"{picture(f'{n}.png').name},Cut.,op {n}\n" for n in range(4))
    data = load(write("metadata.csv", f"file_name,text,procedure\n{rows}0.png,Cut.,op 1\n"))
    splits = with_test_split(data, 0.4, seed).splits
    assert set(fingerprints(splits["train"])).isdisjoint(fingerprints(splits["test"]))
