"""`hf-surg embed` and `hf-surg collect`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from hf_surg.cli.options import AsJson, Overwrite, Seed


def embed(
    corpora: Annotated[
        list[Path],
        typer.Argument(
            metavar="CORPUS...",
            help="Files or folders: text, JSON Lines, MTSamples CSV, PubMed XML, MEDLINE, JATS.",
        ),
    ],
    out: Annotated[Path, typer.Option(help="The vector file: binary if .bin, otherwise text.")],
    method: Annotated[str, typer.Option(help="word2vec or glove.")] = "word2vec",
    dim: Annotated[int, typer.Option(help="Numbers in a vector, such as 100, 300 or 500.")] = 100,
    window: Annotated[
        int | None, typer.Option(help="Words of context on each side. word2vec: 5, glove: 10.")
    ] = None,
    epochs: Annotated[int | None, typer.Option(help="word2vec: 10, glove: 15.")] = None,
    min_count: Annotated[int, typer.Option(help="Rarer words get no vector.")] = 5,
    specialty: Annotated[
        list[str] | None,
        typer.Option(help="Of a CSV, keep the rows of this medical_specialty. Repeatable."),
    ] = None,
    workers: Annotated[
        int, typer.Option(help="word2vec's threads. Only 1 repeats its result exactly.")
    ] = 1,
    seed: Seed = 0,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Train word vectors on text, for `train --embeddings`."""
    from hf_surg.embeddings.embed import embed as train_vectors

    summary = train_vectors(
        corpora,
        out,
        method=method,
        dim=dim,
        window=window,
        epochs=epochs,
        min_count=min_count,
        specialties=specialty or (),
        seed=seed,
        workers=workers,
        overwrite=overwrite,
        progress=True,
    )
    typer.echo(json.dumps(asdict(summary)) if as_json else f"Wrote {out}: {summary}.")


def collect(
    query: Annotated[str, typer.Argument(help="As typed into PubMed's search box.")],
    out: Annotated[Path, typer.Option(help="A folder, to give to `embed`.")],
    email: Annotated[
        str, typer.Option(envvar="NCBI_EMAIL", help="Yours: NCBI asks for it with each request.")
    ],
    database: Annotated[
        str, typer.Option(help="pubmed: abstracts. pmc: open-access articles.")
    ] = "pubmed",
    limit: Annotated[int | None, typer.Option(min=1, help="Fetch at most this many.")] = None,
    as_json: AsJson = False,
) -> None:
    """Download a corpus from PubMed or PMC. Repeat the command to resume."""
    from hf_surg.embeddings.collect import collect as download

    summary = download(query, out, email=email, database=database, limit=limit, progress=True)
    typer.echo(json.dumps(asdict(summary)) if as_json else f"{out} holds {summary}.")
