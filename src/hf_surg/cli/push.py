"""`hf-surg push`."""

from typing import Annotated

import typer

from hf_surg.errors import UserError


def push(
    folders: Annotated[
        list[str],
        typer.Argument(
            metavar="FOLDER",
            help="From train or prepare. With --space: one or more models, as folders or Hub ids.",
        ),
    ],
    repo_id: Annotated[str, typer.Argument(metavar="REPO_ID", help="Such as org/name.")],
    public: Annotated[bool, typer.Option("--public", help="Let anyone see the repo.")] = False,
    space: Annotated[bool, typer.Option("--space", help="Make a Space with the demo.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List the files, and stop.")] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Go public without being asked.")] = False,
) -> None:
    """Publish a model, a dataset or a Space on the Hugging Face Hub, privately unless --public."""
    from hf_surg.hub import push_space, push_to_hub

    if space:
        url = push_space(folders, repo_id, public=public, dry_run=dry_run, yes=yes)
    elif len(folders) == 1:
        url = push_to_hub(folders[0], repo_id, public=public, dry_run=dry_run, yes=yes)
    else:
        raise UserError(f"Expected one folder, found {len(folders)}. Only --space takes several.")
    print(f"Published: {url}" if url else "This was a dry run: nothing was sent.")
