"""Each interface on a small and a large synthetic input: cold as a command, and warm in Python."""

import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import hf_surg
from benchmarks.tables import header, row, seconds
from hf_surg.data import synthetic


def command(*arguments: object) -> float:
    words = [sys.executable, "-m", "hf_surg", *map(str, arguments)]
    return seconds(lambda: subprocess.run(words, check=True, capture_output=True))


def activities(root: Path, scale: float) -> None:
    data, model, table = root / "data", root / "model", root / "cases.csv"
    cases = [case for split in synthetic.activities(scale=scale).splits.values() for case in split]
    rows = [(case["case_id"], step["label"]) for case in cases for step in case["activities"]]
    hf_surg.data.write_csv(table, ["case_id", "activity"], rows)
    size = f"{len(cases)} cases, {len(rows):,} activities"
    history = [label for _, label in rows[:20]]
    quiet = {"progress": False, "overwrite": True}
    study = ["study", "transfer", data, "--out", root / "study", "--seeds=1", "--fold=0"]
    work: list[tuple[list[object], Callable[[], object] | None]] = [
        (["prepare", table, "--out", data], partial(hf_surg.prepare, table, data, overwrite=True)),
        (["train", data, "--out", model], partial(hf_surg.train, data, model, **quiet)),
        (["evaluate", model, data], partial(hf_surg.evaluate, model, data, progress=False)),
        (["predict", model, *history], partial(hf_surg.predict, model, history)),
        ([*study, "--part=site-mix"], None),
    ]
    for arguments, function in work:
        cold = command(*arguments)
        row(
            arguments[0],
            size,
            f"{cold:.1f}",
            f"{seconds(function, 2, min):.3f}" if function else "",
        )
    pipeline = hf_surg.pipeline(model)
    row("pipeline, 20 activities", size, "", f"{seconds(lambda: pipeline(history), 50):.4f}")


def main() -> None:
    header("Work", "Input", "Command, s", "Python after imports, s")
    row("--help", "(target 0.5 s)", f"{min(command('--help') for _ in '123'):.2f}", "")
    for scale in 0.03, 0.3:
        with TemporaryDirectory() as folder:
            activities(Path(folder), scale)


if __name__ == "__main__":
    main()
