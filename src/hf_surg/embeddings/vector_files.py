"""word2vec text, word2vec binary and GloVe text, read a row at a time."""

import codecs
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from io import BufferedIOBase
from pathlib import Path

import numpy as np

from hf_surg.embeddings.streams import opened
from hf_surg.errors import UserError

MAX_DIM = 16_384
MAX_ROW_BYTES = 1 << 20
MAX_WORD_BYTES = 4096
_NUMBER = re.compile(rb"-?\d")

# A word, and a way to get its numbers: most rows are not wanted, and are never parsed.
Row = tuple[bytes, Callable[[], np.ndarray]]


def read_vector_file(path: Path, words: Sequence[str]) -> tuple[int, dict[str, np.ndarray]]:
    """The file's dimension and the vectors of `words`; another letter case is second choice."""
    wanted = {word.lower() for word in words}
    exact: dict[str, np.ndarray] = {}
    any_case: dict[str, np.ndarray] = {}
    with opened(path) as stream:
        promised, dim, rows = _rows(stream, path)
        count = 0
        for count, (spelling, numbers) in enumerate(rows, 1):
            # The original word2vec tool cuts long words in the middle of a character.
            word = spelling.decode("utf-8", errors="replace")
            if word.lower() in wanted:
                vector = _checked(numbers, dim, f"row {count} ({word!r}) of {path}")
                exact.setdefault(word, vector)
                any_case.setdefault(word.lower(), vector)
    if promised is not None and count != promised:
        raise UserError(
            f"Expected {promised:,} vectors in {path}, as its first line says, found {count:,}. "
            "Check that the file is whole."
        )
    found = [word for word in words if word.lower() in any_case]
    return dim, {word: exact.get(word, any_case[word.lower()]) for word in found}


def _checked(numbers: Callable[[], np.ndarray], dim: int, place: str) -> np.ndarray:
    problem = UserError(f"Expected {dim} finite numbers in {place}. Mend or remove that row.")
    try:
        vector = numbers()
    except ValueError as error:
        raise problem from error
    if len(vector) != dim or not np.isfinite(vector).all():
        raise problem
    return vector


def _rows(stream: BufferedIOBase, path: Path) -> tuple[int | None, int, Iterator[Row]]:
    """The row count if the file states one, the dimension, and the rows."""
    if stream.read(len(codecs.BOM_UTF8)) != codecs.BOM_UTF8:
        stream.seek(0)
    start = stream.tell()
    first = next(_lines(stream), b"").split()
    has_header = len(first) == 2 and all(field.isdigit() for field in first)
    dim = int(first[1]) if has_header else len(first) - 1
    if not 0 < dim <= MAX_DIM or not _are_numbers(first[1:]):
        raise UserError(
            f"Expected word2vec (text or binary) or GloVe vectors of 1 to {MAX_DIM:,} numbers in "
            f"{path}, found {b' '.join(first)[:40]!r}. `hf-surg embed` makes such a file from text."
        )
    if not has_header:
        stream.seek(start)
        return None, dim, _text_rows(stream, dim)
    start = stream.tell()
    second = next(_lines(stream), b"").split()
    stream.seek(start)
    is_text = len(second) > dim and _are_numbers(second[-dim:])
    return int(first[0]), dim, (_text_rows if is_text else _binary_rows)(stream, dim)


def _are_numbers(fields: Sequence[bytes]) -> bool:
    try:
        _parse(fields)
    except ValueError:
        return False
    return True


def _parse(fields: Sequence[bytes]) -> np.ndarray:
    return np.array([float(field) for field in fields], dtype=np.float32)


def _lines(stream: BufferedIOBase) -> Iterator[bytes]:
    return (line for line in iter(lambda: stream.readline(MAX_ROW_BYTES), b"") if line.strip())


def _text_rows(stream: BufferedIOBase, dim: int) -> Iterator[Row]:
    for line in _lines(stream):
        word, *rest = line.split(maxsplit=2)
        # Some GloVe tokens hold spaces, and "at home" must not pass for "at".
        if rest and not _NUMBER.match(rest[0]) and len(fields := line.split()) > dim + 1:
            word, line = b" ".join(fields[:-dim]), b" ".join(fields[-dim - 1 :])
        yield word, partial(_parse_line, line)


def _parse_line(line: bytes) -> np.ndarray:
    return _parse(line.split()[1:])


def _binary_rows(stream: BufferedIOBase, dim: int) -> Iterator[Row]:
    size = 4 * dim
    block, start = b"", 0
    while True:
        if len(block) - start < MAX_WORD_BYTES + size:
            block, start = block[start:] + stream.read(MAX_ROW_BYTES), 0
        space = block.find(b" ", start, start + MAX_WORD_BYTES)
        if space < 0 or space + 1 + size > len(block):
            return
        word, start = block[start:space].lstrip(b"\n"), space + 1 + size
        yield word, np.frombuffer(block, "<f4", dim, space + 1).copy
