"""Time and peak memory of `hf-surg embed` on the public corpora, and on ten copies of them.

Copies add text but no new pairs of words. With the same --min-count the rarer words then get
vectors too, as in a larger corpus; with it raised in step, only the text has grown.
"""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.tables import parser_for

CORPORA = ("gutenberg_surgery", "pmc_surgery", "pubmedqa_surgery")
MIN_COUNT = 5
COMMAND = "from hf_surg.cli import main; main()"


def measure(corpus: Path, method: str, min_count: int, epochs: int) -> str:
    """One table row, from a process of its own so that the peak is this run's alone."""
    options = {"method": method, "min-count": min_count, "epochs": epochs, "dim": 100}
    arguments = [f"--{name}={value}" for name, value in options.items()]
    arguments += [f"--out={corpus.parent / 'vectors.bin'}", "--overwrite", "--json"]
    start = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, "-c", COMMAND, "embed", str(corpus), *arguments],
        stdout=subprocess.PIPE,
        env={**os.environ, "TQDM_DISABLE": "1"},
    ) as process:
        assert process.stdout is not None
        summary = json.load(process.stdout)
        usage = os.wait4(process.pid, 0)[2]
    seconds = time.perf_counter() - start
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    pairs = f"{summary['pairs']:,}" if summary["pairs"] else ""
    return (
        f"| {method} | {summary['words']:,} | {min_count} | {summary['vocabulary']:,} | {pairs} "
        f"| {seconds:.1f} | {megabytes:.0f} |"
    )


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--copies", type=int, default=10)
    parser.add_argument("--epochs", type=int, default=3)
    options = parser.parse_args()
    print(f"| Method, {options.epochs} epochs, 100 numbers | Words | --min-count | Vocabulary "
          "| Pairs | Seconds | Peak MB |\n|---|---|---|---|---|---|---|")  # fmt: skip
    many = options.copies
    sizes = dict.fromkeys([(1, MIN_COUNT), (many, MIN_COUNT * many), (many, MIN_COUNT)])
    for copies, min_count in sizes:
        with TemporaryDirectory() as folder:
            corpus = Path(folder) / "corpus"
            corpus.mkdir()
            for name in CORPORA:
                for copy in range(copies):
                    source = options.data / "corpora" / name / "docs.jsonl.gz"
                    shutil.copyfile(source, corpus / f"{copy}-{name}.jsonl.gz")
            for method in ("word2vec", "glove"):
                print(measure(corpus, method, min_count, options.epochs), flush=True)


if __name__ == "__main__":
    main()
