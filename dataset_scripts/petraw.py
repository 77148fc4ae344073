"""PETRAW: the verb of each hand in simulated peg transfers.

Origin:   https://www.synapse.org/#!Synapse:syn25147789, with a Synapse account
Licence:  the challenge's own terms, stated there
Citation: Huaulmé et al., 2022, arXiv:2202.05821
Splits:   the challenge's, from the folders Training/ and Test/; name the folder above both
"""

import recipe

from hf_surg.data.readers.misaw_petraw import PETRAW


def main() -> None:
    args = recipe.arguments(__doc__).parse_args()
    recipe.write(recipe.own_copy(args, PETRAW, "petraw"), args)


if __name__ == "__main__":
    recipe.run(main)
