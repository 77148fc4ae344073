"""What the recipes share: the command line, checked downloads, and writing the dataset."""

import argparse
import hashlib
import re
import sys
import tempfile
import urllib.request
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.client import HTTPException
from pathlib import Path

from hf_surg.data import Data, Origin, load, prepare
from hf_surg.data.splits import with_named_splits
from hf_surg.errors import UserError

_LARGEST_DOWNLOAD = 64 * 2**20


def arguments(description: str | None, *, url: str | None = None) -> argparse.ArgumentParser:
    """`url` is where the owners publish the labels, if they do."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("copy", nargs="?", type=Path, help="the folder with your copy")
    parser.add_argument("--out", required=True, type=Path, help="the folder to write")
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier output")
    if url:
        parser.add_argument("--url", default=url, help="a mirror of the owners' repository")
    return parser


def checksum(contents: Sequence[bytes]) -> str:
    """The SHA-256 of the files' git object ids, which `git ls-tree` shows for the pinned commit."""
    ids = (hashlib.sha1(b"blob %d\0%s" % (len(file), file)).hexdigest() for file in contents)
    return hashlib.sha256("".join(ids).encode()).hexdigest()


def download(url: str, names: Sequence[str], expected: str) -> list[bytes]:
    def fetch(name: str) -> bytes:
        try:
            with urllib.request.urlopen(f"{url}/{name}", timeout=60) as response:
                return response.read(_LARGEST_DOWNLOAD)
        except (OSError, ValueError, HTTPException) as error:
            raise UserError(
                f"Could not download {url}/{name} ({error}). Try again, or name a folder with "
                "your own copy."
            ) from error

    with ThreadPoolExecutor(4) as pool:
        contents = list(pool.map(fetch, names))
    if (found := checksum(contents)) != expected:
        raise UserError(
            f"Expected the files from {url} to have the checksum {expected}, but found {found}. "
            "They were changed or cut short, so nothing was written. Try again."
        )
    return contents


@contextmanager
def copy_or_download(
    args: argparse.Namespace, names: Sequence[str], expected: str
) -> Iterator[Path]:
    if args.copy:
        yield args.copy
        return
    with tempfile.TemporaryDirectory() as folder:
        for name, content in zip(names, download(args.url, names, expected), strict=True):
            (Path(folder) / Path(name).name).write_bytes(content)
        yield Path(folder)


def own_copy(args: argparse.Namespace, origin: Origin, format: str) -> Data:
    if args.copy is None:
        raise UserError(
            f"Expected the folder with your copy of {origin.name}, which this recipe cannot "
            f"download. Ask for it at {origin.homepage}"
        )
    return load(args.copy, format=format)


def number_in(name: str) -> int:
    if (match := re.search(r"\d+", name)) is None:
        raise UserError(f"Expected a video's number in {name!r}. Keep the owners' file names.")
    return int(match[0])


def write(
    data: Data, args: argparse.Namespace, split_of: Callable[[str], str] | None = None
) -> None:
    data = with_named_splits(data, split_of) if split_of else data
    print(prepare(data, args.out, overwrite=args.overwrite))
    for origin in data.origins:
        print(f"\nLicence: {origin.license or f'see {origin.homepage}'}\nCite: {origin.citation}")


def run(main: Callable[[], None]) -> None:
    try:
        main()
    except (UserError, OSError) as error:
        print(error, file=sys.stderr)
        sys.exit(2)
