import csv
import datetime
import io

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hf_surg.data import load, read_table

CLEAN = "case_id,activity,start,end\n007,None,0,1.5\n007,NA,1.5,1200.25\n7,NA,0,2\n"
EXPECTED = {"007": [("None", 0, 1.5), ("NA", 1.5, 1200.25)], "7": [("NA", 0, 2)]}
SAVED_AS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "title": "Study of 2024; activity log\nExported on Monday,,,\n\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,,\n"),
    "stray spaces": CLEAN.replace(",", " , "),
    "spaces around quotes": CLEAN.replace("NA", ' "NA" ').replace(",2\n", ',"2" \n'),
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "header again": CLEAN.replace("\n7,", "\ncase_id,activity,start,end\n7,"),
    "usual names": CLEAN.replace("case_id,activity,start,end", "Case ID,Step,Start (s),Stop Time"),
    "process mining": CLEAN.replace("case_id,activity", "case:concept:name,concept:name"),
    "out of order": "\n".join(CLEAN.splitlines()[i] for i in (0, 2, 3, 1)),
    "thousands": CLEAN.replace("1200.25", '"1,200.25"'),
}


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return book


@pytest.mark.parametrize("way", SAVED_AS)
def test_a_file_as_people_save_it_reads_like_a_clean_one(write, timeline, way):
    assert timeline(write("a.csv", SAVED_AS[way])) == EXPECTED


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("a.xlsx", lambda table, path: table.to_excel(path, index=False, startrow=2, startcol=1)),
        ("a.parquet", lambda table, path: table.to_parquet(path)),
        ("a.jsonl", lambda table, path: table.to_json(path, orient="records", lines=True)),
        ("a.json", lambda table, path: table.to_json(path, orient="records", lines=True)),
        ("a.json", lambda table, path: table.to_json(path, orient="records", indent=2)),
    ],
)
def test_every_kind_of_table_reads_alike(tmp_path, timeline, name, save):
    table = pd.read_csv(io.StringIO(CLEAN), dtype={"case_id": str}, keep_default_na=False)
    save(table, tmp_path / name)
    assert timeline(tmp_path / name) == EXPECTED


def test_excel_cells_are_read_as_shown(tmp_path, timeline):
    row = [7, "cut", datetime.time(0, 1, 30), datetime.timedelta(seconds=100)]
    book = workbook(tmp_path / "a.xlsx", log=[["case", "activity", "start", "end"], row])
    book["log"]["A2"].number_format = "000"
    book.save(tmp_path / "a.xlsx")
    assert timeline(tmp_path / "a.xlsx") == {"007": [("cut", 90, 100)]}


def test_a_sheet_per_case(tmp_path, labels):
    workbook(tmp_path / "a.xlsx", one=[["activity"], ["cut"]], two=[["activity"], ["sew"]])
    assert labels(tmp_path / "a.xlsx") == {"one": ["cut"], "two": ["sew"]}


def test_a_legend_is_no_case(tmp_path):
    path = tmp_path / "a.xlsx"
    workbook(path, legend=[["activity"], ["sew"]], log=[["case", "activity"], [1, "cut"]])
    data = load(path)
    assert data.splits["train"]["case_id"] == ["1"]
    assert "legend" in data.notes[0]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "Title\ncase_id,activity\n\n1,cut, deep\n", "row 4: expected 2 fields"),
        ("a.csv", 'case_id,activity\n1,cut\n1,"sew\n1,tie\n', "row 3: could not read"),
        ("a.tsv", 'case_id\tactivity\n1\t"cut\n1\tsew\n', "row 2: could not read"),
        ("a.csv", "case_id,activity,Activity\n1,cut,sew\n", "expected one column"),
        ("a.csv", "", "found it empty"),
        ("a.csv", "case_id,activity\n", "found none"),
        ("a.jsonl", '{"case_id": 1, "activity": "cut"}\n{"case\n', "row 2: expected JSON"),
        ("a.jsonl", "[1]\n", "row 1: expected an object"),
        ("a.xlsx", "no workbook", "expected an Excel workbook"),
        ("a.xls", "no workbook", "expected an Excel workbook"),
        ("a.parquet", "no table", "expected a Parquet file"),
    ],
)
def test_a_damaged_file_is_named_with_the_cause(write, refusal, name, content, cause):
    message = refusal(write(name, content))
    assert name in message and cause in message


CELLS = st.text('ab0,;|"\té\n', min_size=1, max_size=8).filter(lambda cell: cell == cell.strip())


@given(st.lists(st.tuples(CELLS, CELLS), min_size=1), st.sampled_from(",;|"))
def test_any_cells_survive_any_separator(write, rows, separator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([("one", "two"), *rows])
    table = read_table(write("a.csv", text.getvalue()), {"one": (), "two": ()})
    assert [(table.columns["one"][i], table.columns["two"][i]) for i in range(len(table))] == rows
