"""The folds that a study runs."""

from collections.abc import Sequence

from hf_surg.errors import UserError


def folds_to_run(folds: int, only: Sequence[int]) -> list[int]:
    if folds < 2 or not all(0 <= fold < folds for fold in only):
        raise UserError(
            f"Expected 2 folds or more, and each --fold from 0 to one less, found {folds} folds "
            f"and {list(only)}."
        )
    return sorted(set(only)) or list(range(folds))


def describe_folds(folds: int, only: Sequence[int]) -> str:
    running = folds_to_run(folds, only)
    if len(running) == folds:
        return f"{folds} folds"
    return f"only fold {', '.join(map(str, running))} of {folds}"
