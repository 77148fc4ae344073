"""Fitting and live prediction, against the paper's recipe in plain PyTorch, on fold 0.

The plain recipe would run for hours, so a few of its steps are timed and scaled to 50 epochs.
"""

import itertools
import statistics
from contextlib import redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
import transformers

import hf_surg
from benchmarks.activity_folds import STRASBOURG, TABLES, fit, folds_of
from benchmarks.plain_activity import EPOCHS, PlainLSTM, epoch_seconds
from benchmarks.tables import header, parser_for, row, seconds
from hf_surg import training
from hf_surg.data.schema import Case


def fits(folder: Path, peer_seconds: list[float] | None) -> None:
    header(
        *("Fit one fold", "Ours, s", "Plain, s", "Ratio (target 500)"),
        *("ProcessTransformer, s", "Ratio (target 2)"),
    )
    ratios = []
    for name, peer in zip(TABLES, peer_seconds or [None] * len(TABLES), strict=True):
        cases = next(folds_of(folder, name))[0]
        ours, plain = seconds(lambda own=cases: fit(own), 2, min), EPOCHS * epoch_seconds(cases)
        ratios += [peer / ours] if peer else []
        against_peer = (peer, f"{peer / ours:.1f}") if peer else ("", "")
        row(name, f"{ours:.2f}", f"{plain:,.0f}", f"{plain / ours:,.0f}", *against_peer)
    if ratios:
        row("Geometric mean (target 10)", *[""] * 4, f"{statistics.geometric_mean(ratios):.1f}")


def live_steps(cases: list[Case]) -> None:
    header("One live prediction, after", "Ours, ms", "Plain, ms", "Ratio (target 30)")
    labels = [step["label"] for case in cases for step in case["activities"]]
    pipeline, plain = hf_surg.pipeline(fit(cases)), PlainLSTM(cases).eval()
    for length in 10, 100, 10_000:
        history = list(itertools.islice(itertools.cycle(labels), length))
        live = pipeline.start()
        for label in history[:-1]:
            live.observe(label)
        copies = [live.fork() for _ in range(500)]
        ours = seconds(lambda own=copies, last=history[-1]: own.pop().observe(last), len(copies))
        with torch.inference_mode():
            theirs = seconds(lambda own=history: plain(plain.encode(own)[None]).topk(5), 30)
        cells = f"{ours * 1000:.2f}", f"{theirs * 1000:.1f}", f"{theirs / ours:.0f}"
        row(f"{length:,} activities", *cells)


def loops() -> None:
    """Why training has its own loop: the same 120 steps of a model too small to take any time."""

    class Tiny(torch.nn.Linear):
        def forward(self, x: torch.Tensor) -> dict[str, torch.Tensor]:
            return {"loss": super().forward(x).square().sum()}

    inputs = torch.randn(64, 4)

    def ours() -> None:
        model, schedule = Tiny(4, 1), training.Schedule(120, 8, 0.01)
        ones, run = torch.ones(len(inputs)), training.Run()
        training.fit(model, lambda rows: model(inputs[rows])["loss"], ones, schedule, run, stage="")

    def trainer() -> None:
        with TemporaryDirectory() as folder, redirect_stdout(None):
            arguments = transformers.TrainingArguments(
                folder, max_steps=120, save_strategy="no", disable_tqdm=True, use_cpu=True
            )
            examples = [{"x": x} for x in inputs]
            transformers.Trainer(Tiny(4, 1), arguments, train_dataset=examples).train()

    header("120 empty steps", "First call, s", "Later calls, s")
    for name, work in ("Our loop", ours), ("Trainer", trainer):
        row(name, f"{seconds(work):.2f}", f"{seconds(work, 3):.2f}")


def scaling(cases: list[Case]) -> None:
    header("Copies of the Strasbourg fold", "Fit, s", "Times the last (at most 11)")
    last = None
    for copies in 1, 10:
        many = [
            {**case, "case_id": f"{case['case_id']} {n}"} for n in range(copies) for case in cases
        ]
        took = seconds(lambda own=many: fit(own))
        row(copies, f"{took:.1f}", f"{took / last:.1f}" if last else "")
        last = took


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument(
        "--peer-seconds",
        type=float,
        nargs=len(TABLES),
        help="ProcessTransformer's time for fold 0 of each table, on this machine",
    )
    options = parser.parse_args()
    cases = next(folds_of(options.data, STRASBOURG))[0]
    fit(cases[:3])  # The first fit pays for lazy imports.
    fits(options.data, options.peer_seconds)
    live_steps(cases)
    scaling(cases)
    loops()


if __name__ == "__main__":
    main()
