"""What the instruction study varies, and how it splits the images."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

from hf_surg.errors import UserError
from hf_surg.studies.folds import folds_to_run

SPLITS = {"inter": "Inter-procedure", "intra": "Intra-procedure"}


class Setting(NamedTuple):
    split: str
    resolution: str
    word_count: int


class Fold(NamedTuple):
    number: int
    train: list[int]
    test: list[int]


@dataclass(frozen=True)
class InstructionGrid:
    """The fields are the options of `hf-surg study instruction`; the defaults are the paper's."""

    resolutions: Sequence[str] = ("1260x840", "315x210", "63x42")
    word_counts: Sequence[int] = (3, 5, 7)
    splits: Sequence[str] = tuple(SPLITS)
    folds: int = 4
    only_folds: Sequence[int] = ()
    # The paper's 1/P.
    every: int = 2
    seed: int = 0
    gallery: int = 4

    def __post_init__(self) -> None:
        folds_to_run(self.folds, self.only_folds)
        if unknown := [split for split in self.splits if split not in SPLITS]:
            raise UserError(f"Expected --split to be inter or intra, found {unknown[0]!r}.")
        if self.every < 2:
            raise UserError(f"Expected --every to be 2 or more, found {self.every}.")
        for resolution in self.resolutions:
            size_of(resolution)

    def settings(self) -> list[Setting]:
        combinations = product(self.splits, self.resolutions, self.word_counts)
        return list(dict.fromkeys(map(Setting._make, combinations)))


def size_of(resolution: str) -> tuple[int, int]:
    if not (size := re.fullmatch(r"(\d{1,5})x(\d{1,5})", resolution)):
        raise UserError(f"Expected a resolution such as 315x210, found {resolution!r}.")
    return int(size[1]), int(size[2])


def split_images(
    split: str, procedures: Sequence[str | None], steps: Sequence[int | None], grid: InstructionGrid
) -> list[Fold]:
    """A procedure's fold is its rank among the sorted names, modulo the number of folds.

    Inter tests on all images of the fold's procedures. Intra tests on every `every`-th of them, in
    order of step, and adds the others to the training images.
    """
    members: dict[str, list[int]] = defaultdict(list)
    for row in sorted(range(len(procedures)), key=lambda row: steps[row] or 0):
        members[procedures[row] or ""].append(row)
    if split == "inter" and len(members) < grid.folds:
        raise UserError(
            f"Expected a procedure for each of {grid.folds} folds, found {len(members)}. Add a "
            "procedure column, lower --folds, or run only --split intra."
        )
    tested = slice(None) if split == "inter" else slice(grid.every - 1, None, grid.every)
    folds = []
    for number in folds_to_run(grid.folds, grid.only_folds):
        names = sorted(members)[number :: grid.folds]
        if test := {row for name in names for row in members[name][tested]}:
            train = [row for row in range(len(procedures)) if row not in test]
            folds.append(Fold(number, train, sorted(test)))
    if not folds:
        raise UserError(
            f"Expected a procedure of {grid.every} images or more to test on, found none. "
            "Run only --split inter."
        )
    return folds
