"""Telling the user how their files were read, where there was a choice."""

import sys
from collections.abc import Iterable

from hf_surg.training import Run


def tell(notes: Iterable[str], progress: bool) -> None:
    if progress and Run().is_main:
        for note in notes:
            print(f"Note: {note}", file=sys.stderr)
