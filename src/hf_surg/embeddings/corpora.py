"""Text from the files that corpora come in, as a stream of documents."""

import csv
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from io import TextIOWrapper
from itertools import islice
from pathlib import Path
from typing import TextIO

from Bio import Medline

from hf_surg.embeddings.articles import read_articles
from hf_surg.embeddings.streams import kind_of, opened
from hf_surg.errors import UserError

BLOCK_CHARACTERS = 1 << 16
HEADER_SEARCH_LINES = 50

_XML = {".xml", ".nxml"}
_JSON_LINES = {".jsonl", ".ndjson"}
_TABLES = {".csv", ".tsv"}
_TEXT = {".txt", ".nbib", ".medline"}
_KINDS = _XML | _JSON_LINES | _TABLES | _TEXT
_TEXT_FIELDS = ("transcription", "text")
_SPECIALTY_FIELD = "medical_specialty"
_LAST_WORD = re.compile(r"\S{0,256}\Z")


def corpus_files(sources: Iterable[str | Path]) -> list[Path]:
    """The named files, and every corpus file under the named folders."""
    files: list[Path] = []
    for source in map(Path, sources):
        if not source.exists():
            raise UserError(f"Expected a corpus file or folder, but {source} does not exist.")
        found = [source] if not source.is_dir() else _visible_files(source)
        # A file named on purpose may have no suffix, as text8 has none.
        found = [f for f in found if kind_of(f) in _KINDS or (f == source and not kind_of(f))]
        if not found:
            raise UserError(
                f"Expected corpus files ({', '.join(sorted(_KINDS))}, gzipped or not), "
                f"found none at {source}. Save the text in one of these forms."
            )
        files += found
    return list({file.resolve(): file for file in files}.values())


def _visible_files(folder: Path) -> list[Path]:
    return sorted(
        path
        for path in folder.rglob("*")
        if path.is_file() and not any(p.startswith(".") for p in path.relative_to(folder).parts)
    )


def read_documents(path: Path, specialties: Sequence[str] = ()) -> Iterator[str]:
    """The documents of one file. `specialties` picks rows of a table such as MTSamples."""
    kind = kind_of(path)
    with opened(path) as stream:
        if kind in _XML:
            yield from read_articles(stream, str(path))
            return
        text = TextIOWrapper(stream, encoding="utf-8-sig")  # type: ignore[type-var]
        if kind in _JSON_LINES:
            yield from _json_lines(text, path)
        elif kind in _TABLES:
            yield from _table(text, path, {_key(specialty) for specialty in specialties})
        else:
            is_medline = text.read(BLOCK_CHARACTERS).lstrip().startswith("PMID-")
            text.seek(0)
            yield from _medline(text) if is_medline else _plain(text)


def _key(name: str) -> str:
    return "_".join(name.lower().split())


def _plain(text: TextIO) -> Iterator[str]:
    """Blocks that end between words, since a whole corpus may be one line."""
    unfinished = ""
    while block := text.read(BLOCK_CHARACTERS):
        block = unfinished + block
        last_word = _LAST_WORD.search(block, max(0, len(block) - 256))
        cut = last_word.start() if last_word and len(block) >= BLOCK_CHARACTERS else len(block)
        yield block[:cut]
        unfinished = block[cut:]
    if unfinished:
        yield unfinished


def _medline(text: TextIO) -> Iterator[str]:
    # A line of spaces between records would otherwise join them.
    for record in Medline.parse(line if line.strip() else "\n" for line in text):
        yield f"{record.get('TI', '')}\n{record.get('AB', '')}"


def _json_lines(text: TextIO, path: Path) -> Iterator[str]:
    for number, line in enumerate(text, 1):
        if not line.strip():
            continue
        try:
            record = json.loads(line)
            fields = {_key(name): value for name, value in record.items()}
            document = next(fields[name] for name in _TEXT_FIELDS if name in fields)
            yield "" if document is None else "" + document
        except (ValueError, RecursionError, AttributeError, StopIteration, TypeError) as error:
            raise UserError(
                f'Expected an object such as {{"text": "..."}} on line {number} of {path}, '
                f"found {line.strip()[:60]!r}. Mend or remove that line."
            ) from error


def _table(text: TextIO, path: Path, specialties: set[str]) -> Iterator[str]:
    delimiter, header = _header(text, path)
    column = next(header.index(name) for name in _TEXT_FIELDS if name in header)
    if specialties and _SPECIALTY_FIELD not in header:
        raise UserError(f"Expected a {_SPECIALTY_FIELD} column in {path}, or no --specialty.")
    seen: set[str] = set()
    rows = csv.reader(text, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for row in rows:
            cells = dict(zip(header, row, strict=False))
            specialty = _key(cells.get(_SPECIALTY_FIELD, ""))
            if any(cell.strip() for cell in row[len(header) :]):
                raise csv.Error(f"{len(row)} cells under {len(header)} headings")
            if specialties:
                seen.add(specialty)
            if column < len(row) and (not specialties or specialty in specialties):
                yield row[column]
    except csv.Error as error:
        raise UserError(
            f"Cannot read line {rows.line_num} below the header of {path}: {error}. "
            "Check its quotes."
        ) from error
    if absent := sorted(specialties - seen):
        raise UserError(
            f"Expected the specialty {absent[0]!r} in {path}, "
            f"found {', '.join(sorted(seen - {''})[:50])}. Name one of these."
        )


def _header(text: TextIO, path: Path) -> tuple[str, list[str]]:
    """Read up to and including the line that names the text column."""
    for line in islice(text, HEADER_SEARCH_LINES):
        for delimiter in ",;\t|":
            names = [_key(cell.strip().strip('"')) for cell in line.split(delimiter)]
            if set(names) & set(_TEXT_FIELDS):
                return delimiter, names
    raise UserError(
        f"Expected a column named {' or '.join(_TEXT_FIELDS)} in {path}, found none. "
        "Rename the column that holds the text."
    )
