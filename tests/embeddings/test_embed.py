import json

import numpy as np
import pytest
import torch
import typer
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from hf_surg.cli.embed import embed as embed_command
from hf_surg.embeddings import cooccurrence, glove, load_vectors
from hf_surg.embeddings.embed import embed
from hf_surg.errors import UserError

TOPICS = 12


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    """Words a0 and b0 never meet, but keep the same company; so do a1 and b1, and so on."""
    random = np.random.default_rng(0)
    path = tmp_path_factory.mktemp("corpus") / "planted.jsonl"
    company = random.integers(60, size=(TOPICS, 6))
    with path.open("w") as file:
        for topic in random.integers(TOPICS, size=3000):
            words = [f"c{n}" for n in random.choice(company[topic], 6)]
            words.insert(3, f"{random.choice(['a', 'b'])}{topic}")
            file.write(json.dumps({"text": " ".join(words)}) + "\n")
    return path


@pytest.mark.parametrize("method", ["glove", "word2vec"])
def test_planted_neighbours_are_recovered(corpus, tmp_path, method):
    embed([corpus], tmp_path / "v.txt", method=method, dim=20, epochs=30)
    words = [f"{letter}{topic}" for letter in "ab" for topic in range(TOPICS)]
    vectors = np.stack(list(load_vectors(tmp_path / "v.txt", words).vectors.values()))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    nearest = (vectors @ vectors.T - 2 * np.eye(len(words))).argmax(axis=1)
    assert nearest.tolist() == [*range(TOPICS, 2 * TOPICS), *range(TOPICS)]


@pytest.mark.parametrize(
    ("method", "dim", "name"), [("glove", 500, "v.bin"), ("word2vec", 300, "v.txt.gz")]
)
def test_a_seed_repeats_the_vectors(corpus, tmp_path, method, dim, name):
    def vector(seed):
        embed(
            [corpus], tmp_path / name, method=method, dim=dim, epochs=1, seed=seed, overwrite=True
        )
        return load_vectors(tmp_path / name, ["a0"]).vectors["a0"].tolist()

    assert vector(0) == vector(0) != vector(1)
    assert len(vector(0)) == dim
    assert [path.name for path in tmp_path.iterdir()] == [name]


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(st.lists(st.lists(st.sampled_from("abcdx"), max_size=12), max_size=9), st.integers(1, 4))
def test_counts_equal_a_plain_loop(passages, window):
    expected = np.zeros((4, 4))
    for passage in passages:
        ids = ["abcd".index(word) for word in passage if word != "x"]
        for i, word in enumerate(ids):
            for j, context in enumerate(ids):
                if 0 < abs(i - j) <= window:
                    expected[word, context] += 1 / abs(i - j)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cooccurrence, "CHUNK_WORDS", 10)
        upper = cooccurrence.count_pairs(passages, "abcd", window)
    np.testing.assert_allclose((upper + upper.T).toarray(), expected, rtol=1e-5)


@pytest.mark.filterwarnings("ignore:Sparse")
def test_a_step_follows_the_gradient_of_the_glove_objective(monkeypatch):
    cpu, random = torch.device("cpu"), torch.Generator().manual_seed(0)
    upper = cooccurrence.count_pairs([list("abcabdaab") * 4, list("ef")], "abcdef", 3)
    shards = glove._shards(upper, cpu)
    words, contexts = (glove._Side(6, 3, random, cpu) for _ in range(2))
    gradients = {words: [], contexts: []}
    monkeypatch.setattr(glove._Side, "descend", lambda side, *parts: gradients[side].append(parts))
    for shard in shards:
        glove._step(shard, words, contexts)

    counts = torch.tensor((upper + upper.T).toarray())
    for side in gradients:
        side.vectors.requires_grad_(), side.biases.requires_grad_()
    fitted = words.vectors @ contexts.vectors.T + words.biases[:, None] + contexts.biases
    weights = (counts / glove.X_MAX).clamp(max=1) ** glove.ALPHA
    (0.5 * weights * (fitted - counts.clamp(min=1e-9).log()) ** 2).sum().backward()
    for side, parts in gradients.items():
        torch.testing.assert_close(sum(part[0] for part in parts), side.vectors.grad)
        torch.testing.assert_close(sum(part[1] for part in parts), side.biases.grad)


def test_nothing_is_overwritten_unasked(corpus, tmp_path):
    (tmp_path / "v.txt").write_text("mine")
    with pytest.raises(UserError, match="--overwrite"):
        embed([corpus], tmp_path / "v.txt")
    with pytest.raises(UserError, match="outside the corpus"):
        embed([tmp_path], tmp_path / "v.txt", overwrite=True)
    with pytest.raises(UserError, match="--min-count"):
        embed([corpus], tmp_path / "v.txt", min_count=10**6, overwrite=True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_the_command_prints_one_json_document(corpus, tmp_path):
    app = typer.Typer()
    app.command()(embed_command)
    arguments = [str(corpus), "--method", "glove", "--dim", "8", "--out", str(tmp_path / "v.txt")]
    summary = json.loads(CliRunner().invoke(app, [*arguments, "--json"]).stdout)
    assert (summary["method"], summary["dim"], summary["words"]) == ("glove", 8, 21_000)
