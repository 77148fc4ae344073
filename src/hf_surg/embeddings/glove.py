"""GloVe (Pennington et al., 2014): fit wᵢ·cⱼ + bᵢ + bⱼ to log Xᵢⱼ by weighted least squares."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn.functional import embedding_bag

# The weighting min(1, (X / X_MAX) ** ALPHA). The authors' program has 10 for a corpus of 17M words.
X_MAX = 10.0
ALPHA = 0.75
LEARNING_RATE = 0.3
# A step updates every word's vector, so it must cover enough pairs to be worth that.
PAIRS_PER_WORD_AND_STEP = 8
MIN_STEPS_PER_EPOCH = 8


@dataclass(frozen=True)
class _Shard:
    """A symmetric share of X in compressed rows, so that it serves words and contexts alike."""

    row_starts: Tensor
    columns: Tensor
    counts: Tensor


class _Side:
    """The vectors and biases of the words, or of the contexts, and their AdaGrad sums."""

    def __init__(self, words: int, dim: int, random: torch.Generator, device: torch.device) -> None:
        self.vectors = ((torch.rand(words, dim, generator=random) - 0.5) / dim).to(device)
        self.biases = torch.zeros(words, device=device)
        self._sums = (torch.ones_like(self.vectors), torch.ones_like(self.biases))

    def descend(self, *gradients: Tensor) -> None:
        parameters = (self.vectors, self.biases)
        for values, sums, gradient in zip(parameters, self._sums, gradients, strict=True):
            sums.addcmul_(gradient, gradient)
            values.addcdiv_(gradient, sums.sqrt(), value=-LEARNING_RATE)


def train_glove(
    pairs: sparse.csr_array,
    dim: int,
    *,
    epochs: int,
    seed: int,
    after_epoch: Callable[[float], object] = lambda loss: None,
) -> np.ndarray:
    """Word plus context vectors for the counts of `count_pairs`, on a CUDA GPU if there is one."""
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    random = torch.Generator().manual_seed(seed)
    shards = _shards(pairs, device)
    words, contexts = (_Side(pairs.shape[0], dim, random, device) for _ in range(2))
    terms = 2 * sum(len(shard.counts) for shard in shards)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sparse (CSR tensor support|invariant checks)")
        for _ in range(epochs):
            order = torch.randperm(len(shards), generator=random).tolist()
            loss = sum(_step(shards[index], words, contexts) for index in order)
            after_epoch(float(loss) / terms)
    return (words.vectors + contexts.vectors).cpu().numpy()


def _shards(pairs: sparse.csr_array, device: torch.device) -> list[_Shard]:
    """Every n-th pair, so each shard has a fair share of each word's contexts."""
    wanted = math.ceil(pairs.nnz / (PAIRS_PER_WORD_AND_STEP * pairs.shape[0]))
    count = min(pairs.nnz, max(MIN_STEPS_PER_EPOCH, wanted))
    shards = []
    for first in range(count):
        row_starts = (pairs.indptr - first + count - 1) // count
        parts = (pairs.data[first::count].copy(), pairs.indices[first::count].copy(), row_starts)
        upper = sparse.csr_array(parts, shape=pairs.shape)
        full = (upper + upper.T).tocsr()
        arrays = (full.indptr, full.indices, full.data)
        shards.append(_Shard(*(torch.from_numpy(array).to(device) for array in arrays)))
    return shards


def _step(shard: _Shard, words: _Side, contexts: _Side) -> Tensor:
    """Move the words, then the contexts. No pair's vectors are ever gathered into a copy."""
    size = len(words.vectors)
    lengths = shard.row_starts.diff()
    rows = torch.repeat_interleave(lengths)
    weights = (shard.counts / X_MAX).clamp_(max=1).pow_(ALPHA)
    targets = shard.counts.log()
    loss = torch.zeros((), device=targets.device)
    for own, other in ((words, contexts), (contexts, words)):
        offsets = own.biases.index_select(0, rows) + other.biases.index_select(0, shard.columns)
        pattern = torch.sparse_csr_tensor(
            shard.row_starts, shard.columns, offsets - targets, (size, size)
        )
        errors = torch.sparse.sampled_addmm(pattern, own.vectors, other.vectors.T).values()
        slopes = weights * errors  # (pairs,)
        loss += slopes @ errors
        gradient = embedding_bag(
            shard.columns,
            other.vectors,
            shard.row_starts[:-1],
            mode="sum",
            per_sample_weights=slopes,
        )
        own.descend(gradient, torch.zeros_like(own.biases).index_add_(0, rows, slopes))
    return loss
