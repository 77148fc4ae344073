"""Cholec80: the phases of 80 cholecystectomies, and the tools in view.

Origin:   http://camma.u-strasbg.fr/datasets, on request
Licence:  CC BY-NC-SA 4.0
Citation: Twinanda et al., IEEE Transactions on Medical Imaging 36 (2017)
Splits:   the usual halves: videos 1 to 40 train, 41 to 80 test
"""

import recipe

from hf_surg.data.readers.cholec80 import ORIGIN


def main() -> None:
    args = recipe.arguments(__doc__).parse_args()
    data = recipe.own_copy(args, ORIGIN, "cholec80")
    recipe.write(data, args, lambda video: "train" if recipe.number_in(video) <= 40 else "test")


if __name__ == "__main__":
    recipe.run(main)
