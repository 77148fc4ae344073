"""hf-surg prepare."""

import json
from pathlib import Path
from typing import Annotated

import typer

from hf_surg.cli import options


def prepare(
    sources: Annotated[
        list[str], typer.Argument(metavar="SOURCE...", help="Files, folders or Hub ids.")
    ],
    out: Annotated[Path, typer.Option(help="The folder to write.")],
    test_size: Annotated[
        float, typer.Option(help="The share held back for testing, if the files name no splits.")
    ] = 0.2,
    seed: options.Seed = 0,
    format: options.Format = None,
    column: options.Columns = None,
    overwrite: options.Overwrite = False,
    as_json: options.AsJson = False,
) -> None:
    """Turn your files into a dataset, and show what was read."""
    from hf_surg import data

    summary = data.prepare(
        sources,
        out,
        test_size=test_size,
        seed=seed,
        overwrite=overwrite,
        format=format,
        columns=options.parse_settings(column),
    )
    typer.echo(json.dumps(summary.to_dict()) if as_json else str(summary))
