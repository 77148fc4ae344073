"""CholecT50: (instrument, verb, target) triplets in each second of 50 cholecystectomies.

Origin:   https://github.com/CAMMA-public/cholect50, on request through the form linked there
Licence:  CC BY-NC-SA 4.0
Citation: Nwoye et al., Medical Image Analysis 78 (2022) 102433
Splits:   the official 35 train, 5 validation and 10 test videos, or with --fold one of the five
          official cross-validation folds as the test split
"""

import argparse

import recipe

from hf_surg.data.readers.cholect import T50

VALIDATION = {8, 12, 29, 50, 78}
TEST = {6, 10, 14, 32, 42, 51, 73, 74, 80, 111}
# CholecT45's folds are these, without the five videos that it lacks.
FOLDS = {
    1: {2, 6, 14, 23, 25, 50, 51, 66, 79, 111},
    2: {5, 15, 26, 32, 40, 47, 48, 70, 80, 96},
    3: {8, 10, 18, 31, 36, 52, 57, 68, 73, 103},
    4: {12, 22, 27, 29, 42, 49, 60, 65, 75, 110},
    5: {1, 4, 13, 35, 43, 56, 62, 74, 78, 92},
}


def parse(description: str | None, default_fold: int | None) -> argparse.Namespace:
    parser = recipe.arguments(description)
    parser.add_argument("--fold", type=int, choices=FOLDS, default=default_fold, help="test fold")
    parser.add_argument("--frames", action="store_true", help="make an instruction dataset")
    return parser.parse_args()


def split_of(video: str, fold: int | None) -> str:
    number = recipe.number_in(video)
    if fold:
        return "test" if number in FOLDS[fold] else "train"
    return "test" if number in TEST else "validation" if number in VALIDATION else "train"


def main() -> None:
    args = parse(__doc__, None)
    data = recipe.own_copy(args, T50, "cholect50-frames" if args.frames else "cholect50")
    recipe.write(data, args, lambda video: split_of(video, args.fold))


if __name__ == "__main__":
    recipe.run(main)
