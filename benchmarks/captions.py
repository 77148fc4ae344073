"""BLEU-4 of both captioners, and how often they keep quiet.

python -m benchmarks.captions [--data DIR] [--flickr8k DIR] [--preset NAME] [--only TEXT]
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from datasets import Dataset

from hf_surg.caption import evaluation, recipe
from hf_surg.caption.examples import captions_of, procedures_of
from hf_surg.data import load
from hf_surg.training import Run

FRAMES, FIGURES = "cholect50_val_frames", "operative_surgery_figures"
TARGETS = {
    f"{FRAMES}, inter": 30,
    f"{FRAMES}, intra": 78,
    f"{FIGURES}, inter": 7,
    f"{FIGURES}, intra": 10,
    "Flickr8k": 33,
}
FOLDS = 5
COLUMNS = (
    "Set | Preset | BLEU-4 | 95% interval | Target | Nearest image | Best of five | BLEU-1 | "
    "ROUGE-L | CIDEr-D | Recalled | Answered | Drawings refused"
)

# Train, validation and test.
Fold = tuple[Dataset, Dataset | None, Dataset]


def images_in(folder: Path) -> Dataset:
    return load(folder).splits["train"]


def folds_of(name: str, data: Path, flickr8k: Path) -> Iterator[Fold]:
    """Inter: a procedure's fold is its sorted rank modulo 5. Intra: odd rows are the test."""
    if name == "Flickr8k":
        splits = load(flickr8k).splits
        yield splits["train"], splits["validation"], splits["test"]
        return
    folder, kind = name.split(", ")
    images = images_in(data / "captions" / folder)
    procedures = [str(procedure) for procedure in procedures_of(images)]
    ranks = {procedure: rank for rank, procedure in enumerate(sorted(set(procedures)))}
    if kind == "inter":
        fold_of, tested = [ranks[procedure] % FOLDS for procedure in procedures], range(FOLDS)
    else:
        fold_of, tested = [row % 2 for row in range(len(images))], range(1, 2)
    for fold in tested:
        train = [row for row, own in enumerate(fold_of) if own != fold]
        test = [row for row, own in enumerate(fold_of) if own == fold]
        yield images.select(train), None, images.select(test)


def measure(name: str, preset: str, settings: dict[str, Any], options: argparse.Namespace) -> str:
    run = Run(seed=options.seed)
    predictions, references, groups, refused = [], [], [], []
    for train, validation, test in folds_of(name, options.data, options.flickr8k):
        trained = recipe.train(train, validation, preset=preset, settings=settings, run=run)
        trained.model.encoder.reduced_precision = not options.float32
        predictions += evaluation.predict(trained.model, trained.processor, test, run)
        references += captions_of(test)
        groups += procedures_of(test)
        if name.startswith(FRAMES) and not options.float32:
            drawings = images_in(options.data / "captions" / FIGURES)
            others = evaluation.predict(trained.model, trained.processor, drawings, run)
            refused += [other.refusal is not None for other in others]
    result = evaluation.report(predictions, references, groups)
    scores, (low, high) = result["metrics"], result["intervals"]["bleu4"]
    cells = [
        name,
        preset,
        f"{scores['bleu4']:.1f}",
        f"{low:.1f} to {high:.1f}",
        str(TARGETS[name]) if preset == "default" else "",
        f"{result['baselines']['nearest_image']['bleu4']:.1f}",
        *(f"{scores[key]:.1f}" for key in ("best_of_five_bleu4", "bleu1", "rouge_l", "cider_d")),
        f"{scores['recalled']:.0%}",
        f"{scores['coverage']:.1%}",
        f"{sum(refused) / len(refused):.1%}" if refused else "",
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--flickr8k", type=Path, help="an image folder with the standard splits")
    parser.add_argument("--preset", choices=["default", "paper"], action="append")
    parser.add_argument("--only", default="", help="run the sets whose name holds this text")
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--float32", action="store_true", help="encode test images in float32")
    options = parser.parse_args()
    settings = dict(pair.split("=", 1) for pair in options.set)

    print(f"| {COLUMNS} |\n{'|---' * (COLUMNS.count('|') + 1)}|")
    for name in TARGETS:
        if options.only in name and (name != "Flickr8k" or options.flickr8k):
            for preset in options.preset or ["default", "paper"]:
                print(measure(name, preset, settings, options), flush=True)


if __name__ == "__main__":
    main()
