"""CholecT45: the first release of CholecT50, with 45 of its videos.

Origin:   https://github.com/CAMMA-public/cholect45, on request through the form linked there
Licence:  CC BY-NC-SA 4.0
Citation: Nwoye et al., Medical Image Analysis 78 (2022) 102433
Splits:   five official cross-validation folds; --fold (1 by default) is the test split
"""

import cholect50
import recipe

from hf_surg.data.readers.cholect import T45


def main() -> None:
    args = cholect50.parse(__doc__, 1)
    data = recipe.own_copy(args, T45, "cholect45-frames" if args.frames else "cholect45")
    recipe.write(data, args, lambda video: cholect50.split_of(video, args.fold))


if __name__ == "__main__":
    recipe.run(main)
