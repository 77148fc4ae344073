"""OphNet: the operations within 743 eye surgeries. Its labels are numbers.

Origin:   https://github.com/minghu0830/OphNet-benchmark, downloaded at a pinned commit
Licence:  MIT, that of the repository which holds the labels
Citation: Hu et al., ECCV 2024, arXiv:2406.07471
Splits:   the official train, validation and test, from the table's own column
"""

import recipe

from hf_surg.data import load

COMMIT = "1fcc3d16193946e8d3a9b351723fc5f817b1a62d"
URL = f"https://raw.githubusercontent.com/minghu0830/OphNet-benchmark/{COMMIT}"
FILES = ["annotation/OphNet2024_loca_all.csv", "annotation/OphNet2024_surgery.csv"]
CHECKSUM = "24ffd2a6cbbf41e76ed5353b1470b6c41e81c36f9adb9a56366de6cac167fb43"


def main() -> None:
    args = recipe.arguments(__doc__, url=URL).parse_args()
    with recipe.copy_or_download(args, FILES, CHECKSUM) as folder:
        recipe.write(load(folder, format="ophnet"), args)


if __name__ == "__main__":
    recipe.run(main)
