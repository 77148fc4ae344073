"""MultiBypass140: the steps of 140 gastric bypasses at Bern and Strasbourg.

Origin:   https://github.com/CAMMA-public/MultiBypass140, downloaded at a pinned commit
Licence:  CC BY-NC-SA 4.0
Citation: Lavanchy et al., IJCARS 2024, doi:10.1007/s11548-024-03166-3
Splits:   five official folds, each of 40 train, 10 validation and 20 test cases a hospital.
          --fold downloads one (about 16 MB). Without it, a seeded fifth is the test split.
"""

import re

import recipe

from hf_surg.data import load
from hf_surg.data.readers.multibypass140 import SITES

COMMIT = "d3ace464d04ec3f4661f2f992276554e9a5b5af6"
URL = f"https://raw.githubusercontent.com/CAMMA-public/MultiBypass140/{COMMIT}"
FILES = [
    f"labels/{site.lower()}/labels_by70/{prefix}{number:02}.mp4.json"
    for prefix, site in SITES.items()
    for number in range(1, 71)
]
CHECKSUM = "df203a1b9b51c305f965ca6f604b53613ad16e2da9fe27a94893d29e0fe21ac5"
FOLD_CHECKSUMS = [
    "e7fc549d6d103039d0bf647775299092d200e59d0ac5c54817b856cfc55ac279",
    "62a3343f0005c99d1f3bd96e236b46fbcf8c07a491bee8f66490ca8b36e654fb",
    "43afe344f620efbc11d753c073d5cbfcfe59ab91e8307ce00d29368778462a98",
    "314603285e0818f3425596f99aee896d9d524b75ab346515082ca3ba1aa8e0f1",
    "d93ca2efe841d053db8de54e58507a8becebb32bebdab5494e5b1651ad1178fe",
]


def held_out(url: str, fold: int) -> dict[str, str]:
    """The validation and test cases. The owners' pickles are searched for ids, never unpickled."""
    files = {
        f"labels/{site.lower()}/labels_by70_splits/labels/{folder}/1fps_{fold}.pickle": split
        for site in SITES.values()
        for folder, split in (("val", "validation"), ("test", "test"))
    }
    contents = recipe.download(url, list(files), FOLD_CHECKSUMS[fold])
    return {
        case.decode(): split
        for split, content in zip(files.values(), contents, strict=True)
        for case in re.findall(rb"[BS]BP\d\d", content)
    }


def main() -> None:
    parser = recipe.arguments(__doc__, url=URL)
    parser.add_argument("--fold", type=int, choices=range(5), help="an official fold")
    args = parser.parse_args()
    with recipe.copy_or_download(args, FILES, CHECKSUM) as folder:
        data = load(folder, format="multibypass140")
    if args.fold is None:
        recipe.write(data, args)
    else:
        held = held_out(args.url, args.fold)
        recipe.write(data, args, lambda case: held.get(case, "train"))


if __name__ == "__main__":
    recipe.run(main)
