"""Opening a file that may be gzipped, with read errors that name it."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path

from hf_surg.errors import UserError


def kind_of(path: Path) -> str:
    """The lower-case suffix, looking through `.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


@contextmanager
def opened(path: Path) -> Iterator[BufferedIOBase]:
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as stream:
            yield stream
    except UnicodeDecodeError as error:
        raise UserError(
            f"Expected UTF-8 text in {path}, found other bytes. Save it as UTF-8."
        ) from error
    except (OSError, EOFError, zlib.error) as error:
        raise UserError(f"Cannot read {path}: {error}. Check that the file is whole.") from error
