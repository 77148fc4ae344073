"""What times add on MultiBypass140, and the error of the predicted times beside a median's.

Five folds at each hospital, by a case's rank among the sorted ids.
"""

import numpy as np

from benchmarks.activity_folds import accuracy, fit, outcomes_of
from benchmarks.tables import header, parser_for, row
from hf_surg import data

FOLDS = 5


def main() -> None:
    folder = parser_for(__doc__).parse_args().data / "activities" / "multibypass140"
    everything = sorted(data.read_cases(folder), key=lambda case: case["case_id"])
    header(
        *("Hospital", "Accuracy without times", "With times"),
        *("Error to the next activity, s", "Median's", "Error to the end, s", "Median's"),
    )
    for site in sorted({str(case["site"]) for case in everything}):
        cases = [case for case in everything if case["site"] == site]
        untimed, timed = [], []
        for fold in range(FOLDS):
            train = [case for rank, case in enumerate(cases) if rank % FOLDS != fold]
            untimed += outcomes_of(fit(train, {"use_times": False}), cases[fold::FOLDS])
            timed += outcomes_of(fit(train), cases[fold::FOLDS])
        errors = np.nanmean(np.concatenate([one.time_errors for one in timed]), axis=0)
        scores = (f"{accuracy(outcomes):.1f}" for outcomes in (untimed, timed))
        row(site, *scores, *(f"{error:.0f}" for error in errors.T.flat))


if __name__ == "__main__":
    main()
