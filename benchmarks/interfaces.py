"""Each interface on a small and a large synthetic input: cold as a command, and warm in Python."""

import os
import subprocess
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import hf_surg
from benchmarks.tables import header, row, seconds
from hf_surg.data import synthetic
from hf_surg.data.schema import image_bytes

# A command's arguments, and the same in Python.
Work = list[tuple[list[object], Callable[[], object] | None]]


def command(*arguments: object) -> float:
    words = [sys.executable, "-m", "hf_surg", *map(str, arguments)]
    return seconds(lambda: subprocess.run(words, check=True, capture_output=True))


def measure(work: Work, size: str) -> None:
    for arguments, function in work:
        cold = command(*arguments)
        warm = f"{seconds(function, 2, min):.3f}" if function else ""
        row(arguments[0], size, f"{cold:.1f}", warm)


def common_work(source: Path, data: Path, model: Path, inputs: Sequence[object]) -> Work:
    quiet = {"progress": False, "overwrite": True}
    return [
        (
            ["prepare", source, "--out", data],
            partial(hf_surg.prepare, source, data, overwrite=True),
        ),
        (["train", data, "--out", model], partial(hf_surg.train, data, model, **quiet)),
        (["evaluate", model, data], partial(hf_surg.evaluate, model, data, progress=False)),
        (["predict", model, *inputs], partial(hf_surg.predict, model, inputs)),
    ]


def activities(root: Path, scale: float) -> None:
    data, model, table = root / "data", root / "model", root / "cases.csv"
    cases = [case for split in synthetic.activities(scale=scale).splits.values() for case in split]
    rows = [(case["case_id"], step["label"]) for case in cases for step in case["activities"]]
    hf_surg.data.write_csv(table, ["case_id", "activity"], rows)
    size = f"{len(cases)} cases, {len(rows):,} activities"
    history = [label for _, label in rows[:20]]
    study = ["study", "transfer", data, "--out", root / "study", "--seeds=1", "--fold=0"]
    measure([*common_work(table, data, model, history), ([*study, "--part=site-mix"], None)], size)
    pipeline = hf_surg.pipeline(model)
    row("pipeline, 20 activities", size, "", f"{seconds(lambda: pipeline(history), 50):.4f}")


def images(root: Path, scale: float) -> None:
    """The command starts with no cached features, and Python finds the command's."""
    os.environ["HF_SURG_CACHE"] = str(root / "cache")
    (folder := root / "images").mkdir()
    rows = []
    for split in synthetic.instructions(scale=scale).splits.values():
        for image, captions in zip(image_bytes(split), split["captions"], strict=True):
            rows.append((f"{len(rows)}.png", captions[0]))
            (folder / rows[-1][0]).write_bytes(image)
    hf_surg.data.write_csv(folder / "metadata.csv", ["file_name", "text"], rows)
    first, model, size = folder / rows[0][0], root / "model", f"{len(rows)} images"
    measure(common_work(folder, root / "data", model, [first]), size)
    pipeline = hf_surg.pipeline(model)
    row("pipeline, one image", size, "", f"{seconds(lambda: pipeline(first), 20):.4f}")


def main() -> None:
    header("Work", "Input", "Command, s", "Python after imports, s")
    row("--help", "(target 0.5 s)", f"{min(command('--help') for _ in '123'):.2f}", "")
    for work, scale in (activities, 0.03), (activities, 1), (images, 0.3), (images, 3):
        with TemporaryDirectory() as folder:
            work(Path(folder), scale)


if __name__ == "__main__":
    main()
