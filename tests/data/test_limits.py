import gzip
import struct
import tracemalloc
import zipfile
import zlib

import openpyxl
import pytest

from hf_surg.data import limits

ENTITIES = '<!DOCTYPE log [<!ENTITY a0 "cut">{}]>'.format(
    "".join(f'<!ENTITY a{n + 1} "{f"&a{n};" * 10}">' for n in range(9))
)
TOO_MUCH = {
    "field.csv": ("case_id,activity\n1," + "x" * 10_001, "row 2, column 'activity'"),
    "quote.csv": ('case_id,activity\n1,"cut\n' + "1,sew\n" * 50_000, "never closed"),
    "line.csv": ("x" * 3 * limits.MAX_LINE_BYTES, "lines of at most"),
    "deep.json": ("[" * 100_000, "levels of nesting"),
    "deep.jsonl": ('{"activity":' * 100_000, "levels of nesting"),
    "deep.xes": ("<log>" * 100_000, "levels of nesting"),
    "entities.xes": (f"{ENTITIES}<log>&a9;</log>", "never expanded"),
    "entities.eaf": (f"{ENTITIES}<log>&a9;</log>", "never expanded"),
    "overlap.csv": (
        "case_id,hand,verb,start,end\n" + "".join(f"1,left,cut,{n},9999\n" for n in range(5000)),
        "actions at once",
    ),
}


@pytest.mark.parametrize("name", TOO_MUCH)
def test_past_a_limit_is_refused_in_little_memory(write, refusal, name):
    content, cause = TOO_MUCH[name]
    path = write(name, content)
    tracemalloc.start()
    try:
        message = refusal(path)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert name in message and cause in message
    assert peak < 20 * 2**20


def test_a_field_at_the_limit_is_read(write, labels):
    label = "x" * limits.MAX_FIELD_CHARACTERS
    assert labels(write("a.csv", f"case_id,activity\n1,{label}\n")) == {"1": [label]}


def test_an_xml_entity_cannot_pull_in_a_file(write, refusal):
    private = write("private.txt", "a patient's name")
    log = f'<!DOCTYPE log [<!ENTITY a SYSTEM "{private.as_uri()}">]><log>&a;</log>'
    assert "never expanded" in refusal(write("a.xes", log))


def test_entities_in_a_workbook_are_not_expanded(tmp_path, refusal):
    book = openpyxl.Workbook()
    book.active.append(["case_id", "activity"])
    book.active.append([1, 424242])
    book.save(tmp_path / "plain.xlsx")
    with (
        zipfile.ZipFile(tmp_path / "plain.xlsx") as plain,
        zipfile.ZipFile(tmp_path / "a.xlsx", "w") as changed,
    ):
        for name in plain.namelist():
            content = plain.read(name)
            if b"424242" in content:
                content = b'<!DOCTYPE a [<!ENTITY a "7">]>' + content.replace(b"424242", b"&a;")
            changed.writestr(name, content)
    assert "could not read it" in refusal(tmp_path / "a.xlsx")


def test_packed_files_are_measured_unpacked(write, tmp_path, refusal, monkeypatch):
    monkeypatch.setattr(limits, "MAX_DOCUMENT_BYTES", 2**20)
    padding = b"<log>" + b" " * 3 * 2**20
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/workbook.xml", padding)
    assert "at most 1 MB" in refusal(tmp_path / "a.xlsx")
    assert "at most 1 MB" in refusal(write("a.xes.gz", gzip.compress(padding)))


@pytest.mark.parametrize("side", [9_000, 60_000])
def test_too_many_pixels_are_refused_from_the_header(write, picture, refusal, side):
    content = picture("a.png").read_bytes()
    header = b"IHDR" + struct.pack(">II", side, side) + content[24:29]
    write("a.png", content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:])
    assert "80,000,000 pixels" in refusal(write("metadata.csv", "file_name,text\na.png,Cut.\n"))
