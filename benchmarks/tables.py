"""What the benchmarks share: options, a clock, and the Markdown tables that they print."""

import argparse
import os
import statistics
import time
from collections.abc import Callable
from pathlib import Path


def parser_for(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    folder = os.environ.get("HF_SURG_DATA", "../shared/data")
    parser.add_argument("--data", type=Path, default=folder, help="the public datasets")
    return parser


def seconds(work: Callable[[], object], repeats: int = 1, choose=statistics.median) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return choose(times)


def header(*columns: str) -> None:
    print()
    row(*columns)
    print("|---" * len(columns) + "|")


def row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)
