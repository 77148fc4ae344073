"""COMPASS: the motion primitives of each hand in six robotic dry-lab tasks.

Origin:   https://github.com/UVA-DSA/COMPASS; clone it, and name its folder Datasets/
Licence:  none is stated, and its trials come from JIGSAWS, DESK and ROSMA: ask the owners
Citation: Hutchinson et al., IJCARS 2023
Splits:   none is fixed, so a seeded fifth of each task's trials is the test split
"""

import recipe

from hf_surg.data.readers.compass import ORIGIN


def main() -> None:
    args = recipe.arguments(__doc__).parse_args()
    recipe.write(recipe.own_copy(args, ORIGIN, "compass"), args)


if __name__ == "__main__":
    recipe.run(main)
