"""What each part of the default next-activity model adds, on the validation folds."""

from contextlib import nullcontext
from unittest.mock import patch

import torch

from benchmarks.activity_folds import TABLES, accuracy, fit, folds_of, outcomes_of
from benchmarks.tables import header, parser_for, row
from hf_surg.activity import calibration, processing_activity, recipe_ensemble
from hf_surg.activity.networks_activity import EnsembleNetwork

_history_codes, _who_learns = EnsembleNetwork.history_codes, recipe_ensemble._who_learns

ABLATIONS = {
    "Nothing": nullcontext(),
    "The gates on the case so far": patch.object(
        EnsembleNetwork, "history_codes", lambda *inputs: torch.zeros_like(_history_codes(*inputs))
    ),
    "The words and parts of labels": patch.multiple(
        processing_activity, words_of=lambda label: [], parts_of=lambda label, two_handed: []
    ),
    "The counts": patch.object(calibration, "_best_shares", lambda *_: [1.0, 0.0]),
    "All members but one": patch.object(
        recipe_ensemble, "_who_learns", lambda *inputs: _who_learns(*inputs)[-1:]
    ),
}


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--table", choices=TABLES, action="append")
    options = parser.parse_args()
    names = options.table or TABLES[:3]
    tables = [list(folds_of(options.data, name, validation=True)) for name in names]
    header("Left out", *names)
    for name, ablation in ABLATIONS.items():
        with ablation:
            outcomes = [
                [one for train, test in folds for one in outcomes_of(fit(train), test)]
                for folds in tables
            ]
        row(name, *(f"{accuracy(own):.1f}" for own in outcomes))


if __name__ == "__main__":
    main()
