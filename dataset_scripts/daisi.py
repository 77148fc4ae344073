"""DAISI: pictures of procedure steps with instructions, as daisi_caption.json and images290/.

Origin:   on request from the authors of https://arxiv.org/abs/2004.02809
Licence:  the terms that come with your copy
Citation: Rojas-Muñoz, Couperus and Wachs, 2020, arXiv:2004.02809
Splits:   train, validation and test as the file states them (Zhang et al., 2021)
"""

import recipe

from hf_surg.data.readers.captions_json import DAISI


def main() -> None:
    args = recipe.arguments(__doc__).parse_args()
    recipe.write(recipe.own_copy(args, DAISI, "daisi"), args)


if __name__ == "__main__":
    recipe.run(main)
