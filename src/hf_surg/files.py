"""Atomic outputs, and the folders of files that ship with the package."""

import shutil
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fnmatch import fnmatchcase
from pathlib import Path

from hf_surg.errors import UserError


def shipped(folder: str) -> Path:
    """`model_cards` or `spaces`: inside the package in a wheel, beside `src/` in a checkout."""
    package = Path(__file__).parent
    return package / folder if (package / folder).is_dir() else package.parents[1] / folder


def check_output_folder(out: Path, *, marker: str, own: Sequence[str], overwrite: bool) -> None:
    """An earlier output, known by `marker`, is written over if asked and if all of it is `own`."""
    if not out.exists() or (out.is_dir() and not any(out.iterdir())):
        return
    if not (out / marker).is_file():
        raise UserError(
            f"Expected {out} to be new, empty or an earlier output, but it holds other files. "
            "Choose another --out."
        )
    if not overwrite:
        raise UserError(f"{out} already exists. Choose another --out, or pass --overwrite.")
    for name in sorted(path.relative_to(out).as_posix() for path in out.rglob("*")):
        if not any(fnmatchcase(name, pattern) for pattern in (*own, "*.DS_Store")):
            raise UserError(
                f"Expected {out} to hold only an earlier output, but found {name} too, which "
                "overwriting would delete. Move that, or choose another --out."
            )


def _sibling(path: Path, purpose: str) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f".{purpose}-{uuid.uuid4().hex[:8]}-{path.name}")


@contextmanager
def replacing_file(out: Path) -> Iterator[Path]:
    """Yield a path to write; it becomes `out` only if the block ends well."""
    draft = _sibling(out, "draft")
    try:
        yield draft
        draft.replace(out)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def replacing_folder(out: Path) -> Iterator[Path]:
    """Yield an empty folder to fill; it becomes `out` only if the block ends well."""
    out = out.resolve()
    draft, previous = _sibling(out, "draft"), _sibling(out, "previous")
    draft.mkdir()
    try:
        yield draft
        if out.exists():
            out.rename(previous)
        try:
            draft.rename(out)
        finally:
            if previous.exists() and not out.exists():
                previous.rename(out)
        shutil.rmtree(previous, ignore_errors=True)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
