"""How often words stand near each other, counted in memory that follows the distinct pairs."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import repeat

import numpy as np
from scipy import sparse

CHUNK_WORDS = 1 << 18
_GAP = -1


def count_pairs(
    passages: Iterable[Sequence[str]], vocabulary: Sequence[str], window: int
) -> sparse.csr_array:
    """The upper triangle U of GloVe's X = U + Uᵀ: words d places apart add 1/d.

    As in the GloVe authors' program, words outside the vocabulary are dropped first.
    """
    # Parts are merged when of like size, so no pair is copied more than a few times.
    parts: list[sparse.csr_array] = []
    for ids in _chunks(passages, vocabulary, window):
        part = _count_chunk(ids, len(vocabulary), window)
        while parts and parts[-1].nnz <= 2 * part.nnz:
            part = parts.pop() + part
        parts.append(part)
    total = parts.pop()
    while parts:
        total = parts.pop() + total
    return total


def _chunks(
    passages: Iterable[Sequence[str]], vocabulary: Sequence[str], window: int
) -> Iterator[np.ndarray]:
    """Word ids of whole passages, with a gap between passages that no window spans."""
    index = {word: number for number, word in enumerate(vocabulary)}
    gap = np.full(window, _GAP, dtype=np.int32)
    pieces, size = [gap], 0
    for words in passages:
        ids = np.fromiter(map(index.get, words, repeat(_GAP)), np.int32, len(words))
        pieces += [ids[ids != _GAP], gap]
        size += len(words) + window
        if size >= CHUNK_WORDS:
            yield np.concatenate(pieces)
            pieces, size = [gap], 0
    yield np.concatenate(pieces)


def _count_chunk(ids: np.ndarray, words: int, window: int) -> sparse.csr_array:
    rows, columns, weights = [], [], []
    for distance in range(1, window + 1):
        left, right = ids[:-distance], ids[distance:]
        low = np.minimum(left, right)
        both_words = low != _GAP
        rows.append(low[both_words])
        columns.append(np.maximum(left, right)[both_words])
        weights.append(np.full(len(rows[-1]), 1 / distance, dtype=np.float32))
    places = (np.concatenate(rows), np.concatenate(columns))
    return sparse.coo_array((np.concatenate(weights), places), shape=(words, words)).tocsr()
