"""JIGSAWS: gestures in robotic suturing, knot tying and needle passing on the bench.

Origin:   https://cirl.lcsr.jhu.edu/research/hmm/datasets/jigsaws_release/, on request
Licence:  the owners' own terms, for academic research
Citation: Gao et al., MICCAI Workshop M2CAI 2014
Splits:   the official leave-one-user-out: the trials of --user (B by default) are the test split
"""

import recipe

from hf_surg.data.readers.transcript import JIGSAWS


def main() -> None:
    parser = recipe.arguments(__doc__)
    parser.add_argument("--user", choices=list("BCDEFGHI"), default="B", help="the test surgeon")
    args = parser.parse_args()
    data = recipe.own_copy(args, JIGSAWS, "jigsaws")
    recipe.write(data, args, lambda trial: "test" if f"_{args.user}0" in trial else "train")


if __name__ == "__main__":
    recipe.run(main)
