"""MISAW: verb, instrument and target of each hand in micro-anastomoses of artificial vessels.

Origin:   https://www.synapse.org/#!Synapse:syn21776936, with a Synapse account
Licence:  the challenge's own terms, stated there
Citation: Huaulmé et al., 2021, arXiv:2103.13111
Splits:   the challenge's, from the folders train/ and test/; name the folder above both
"""

import recipe

from hf_surg.data.readers.misaw_petraw import MISAW


def main() -> None:
    args = recipe.arguments(__doc__).parse_args()
    recipe.write(recipe.own_copy(args, MISAW, "misaw"), args)


if __name__ == "__main__":
    recipe.run(main)
