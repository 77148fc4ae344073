"""From corpus files to a file of word vectors."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from gensim.models import KeyedVectors, Word2Vec
from gensim.models.callbacks import CallbackAny2Vec
from tqdm.auto import tqdm

from hf_surg.embeddings.cooccurrence import count_pairs
from hf_surg.embeddings.corpora import corpus_files, read_documents
from hf_surg.embeddings.streams import kind_of
from hf_surg.embeddings.tokens import Tokens, write_tokens
from hf_surg.embeddings.vector_files import MAX_DIM
from hf_surg.errors import UserError
from hf_surg.files import replacing_file

MAX_WINDOW = 100
# Each method's window and epochs, where the user names none.
METHODS = {"word2vec": (5, 10), "glove": (10, 15)}


@dataclass(frozen=True)
class Embedded:
    method: str
    dim: int
    words: int
    vocabulary: int
    # GloVe only: the distinct pairs of words, and the last epoch's mean weighted squared error.
    pairs: int | None = None
    loss: float | None = None

    def __str__(self) -> str:
        return (
            f"{self.method} vectors of {self.dim} numbers for {self.vocabulary:,} words, "
            f"from {self.words:,} words of text"
        )


def embed(
    corpora: Sequence[str | Path],
    out: Path,
    *,
    method: str = "word2vec",
    dim: int = 100,
    window: int | None = None,
    epochs: int | None = None,
    min_count: int = 5,
    specialties: Sequence[str] = (),
    seed: int = 0,
    workers: int = 1,
    overwrite: bool = False,
    progress: bool = False,
) -> Embedded:
    """Train vectors and write them in word2vec's format: binary for `.bin`, otherwise text."""
    check_method(method, dim)
    window = METHODS[method][0] if window is None else window
    epochs = METHODS[method][1] if epochs is None else epochs
    if not 0 < window <= MAX_WINDOW or min(epochs, min_count, workers) < 1:
        raise UserError(
            f"Expected a window of 1 to {MAX_WINDOW}, and epochs, min_count and workers of 1 or "
            f"more, found {window}, {epochs}, {min_count} and {workers}."
        )
    files = corpus_files(corpora)
    _check_out(out, files, overwrite)
    # Beside the output, because the system's temporary folder may live in memory.
    with replacing_file(out) as draft, TemporaryDirectory(prefix=".words-", dir=out.parent) as temp:
        documents = (text for file in files for text in read_documents(file, specialties))
        reading = tqdm(documents, "Reading", unit=" documents", disable=not progress, leave=False)
        tokens = write_tokens(reading, Path(temp) / "words.txt")
        vocabulary = tokens.vocabulary(min_count)
        if len(vocabulary) < 2:
            raise UserError(
                f"Expected words that occur {min_count} times or more, found {len(vocabulary)} "
                f"among {tokens.counts.total():,}. Give more text, or lower --min-count."
            )
        facts = (method, dim, tokens.counts.total(), len(vocabulary))
        with tqdm(desc=method, total=epochs, unit="epoch", disable=not progress) as bar:
            if method == "glove":
                vectors, pairs, loss = _glove(tokens, vocabulary, dim, window, epochs, seed, bar)
                summary = Embedded(*facts, pairs, loss)
            else:
                model = Word2Vec(
                    sg=0,  # the continuous bag of words
                    vector_size=dim,
                    window=window,
                    min_count=min_count,
                    seed=seed,
                    workers=workers,
                )
                vectors, summary = _word2vec(model, tokens, epochs, bar), Embedded(*facts)
        # gensim gzips by the suffix, which the draft keeps.
        vectors.save_word2vec_format(str(draft), binary=kind_of(out) == ".bin")
    return summary


def check_method(method: str, dim: int) -> None:
    if method not in METHODS:
        raise UserError(f"Expected the method {' or '.join(METHODS)}, found {method!r}.")
    if not 0 < dim <= MAX_DIM:
        raise UserError(f"Expected vectors of 1 to {MAX_DIM:,} numbers, found {dim}.")


def _check_out(out: Path, files: Sequence[Path], overwrite: bool) -> None:
    if out.is_dir() or out.resolve() in {file.resolve() for file in files}:
        raise UserError(
            f"Expected --out to name a file outside the corpus, found {out}. Choose another."
        )
    if out.exists() and not overwrite:
        raise UserError(f"{out} already exists. Choose another --out, or pass --overwrite.")


class _EpochBar(CallbackAny2Vec):
    def __init__(self, bar: tqdm) -> None:
        self._bar = bar

    def on_epoch_end(self, model: Word2Vec) -> None:
        self._bar.update()


def _word2vec(model: Word2Vec, tokens: Tokens, epochs: int, bar: tqdm) -> KeyedVectors:
    model.build_vocab_from_freq(tokens.counts, corpus_count=tokens.passages)
    model.train(
        corpus_file=str(tokens.path),
        total_examples=tokens.passages,
        total_words=tokens.counts.total(),
        epochs=epochs,
        callbacks=[_EpochBar(bar)],
    )
    return model.wv


def _glove(
    tokens: Tokens, vocabulary: list[str], dim: int, window: int, epochs: int, seed: int, bar: tqdm
) -> tuple[KeyedVectors, int, float]:
    from hf_surg.embeddings.glove import train_glove  # word2vec has no need of torch

    pairs = count_pairs(_passages(tokens), vocabulary, window)
    if not pairs.nnz:
        raise UserError("Expected documents of several words, found no two words side by side.")
    losses: list[float] = []

    def after_epoch(loss: float) -> None:
        losses.append(loss)
        bar.set_postfix(loss=loss, refresh=False)
        bar.update()

    vectors = KeyedVectors(dim)
    vectors.add_vectors(
        vocabulary, train_glove(pairs, dim, epochs=epochs, seed=seed, after_epoch=after_epoch)
    )
    for word in vocabulary:
        vectors.set_vecattr(word, "count", tokens.counts[word])
    return vectors, pairs.nnz, losses[-1]


def _passages(tokens: Tokens) -> Iterator[list[str]]:
    with tokens.path.open(encoding="utf-8") as file:
        yield from (line.split() for line in file)
