import functools
import http.server
import importlib
import json
import shutil
import sys
import threading
from pathlib import Path

import pytest

from hf_surg.data import load
from hf_surg.errors import UserError

SCRIPTS = Path(__file__).parents[2] / "dataset_scripts"
OPHNET = "video_id,start,end,split,surgery_id,phase_id,operation_id\na,0,1,train,0,0,4\n"
STEPS = json.dumps({"steps": [{"start": 0, "end": 1, "label_name": "s1_stapling"}]})
T50 = json.dumps({"categories": {"triplet": {"0": "hook,cut,liver"}}, "annotations": {"0": [[0]]}})
HANDS = "Frame\tPhase\tStep\tVerb_Left\tVerb_Right\n0\ta\tb\tCatch\tIdle\n"
PRIMITIVES = "0 9 Grasp(L, Needle)\n"


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(SCRIPTS)
    return importlib.import_module


@pytest.fixture
def run(script, monkeypatch, tmp_path):
    """Runs a recipe, and returns its splits."""

    def run(name, *arguments):
        out = tmp_path / "out"
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments), "--out", str(out)])
        script(name).main()
        return load(out).splits

    return run


@pytest.fixture
def mirror(tmp_path):
    """The address at which the folder `served` is."""
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "served")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def ids(splits):
    return {name: list(rows["case_id"]) for name, rows in splits.items()}


def test_a_download_is_checked_against_its_hash(script, run, mirror, write, monkeypatch, tmp_path):
    ophnet, contents = script("ophnet"), [OPHNET.encode(), b"video_id,surgery\na,3\n"]
    with pytest.raises(UserError, match="Could not download"):
        run("ophnet", "--url", mirror)
    for name, content in zip(ophnet.FILES, contents, strict=True):
        write(f"served/{name}", content)
    with pytest.raises(UserError, match="checksum"):
        run("ophnet", "--url", mirror)
    assert not (tmp_path / "out").exists()
    monkeypatch.setattr(ophnet, "CHECKSUM", script("recipe").checksum(contents))
    assert run("ophnet", "--url", mirror)["train"]["procedure"] == ["surgery 3"]


def test_an_official_fold_of_multibypass(script, run, mirror, write, monkeypatch, tmp_path):
    held = {"bern": ("BBP02", "BBP03"), "strasbourg": ("SBP02", "SBP03")}
    contents = []
    for site, cases in held.items():
        for folder, case in zip(("val", "test"), cases, strict=True):
            contents.append(b"\x80\x04" + case.encode())
            name = f"served/labels/{site}/labels_by70_splits/labels/{folder}/1fps_0.pickle"
            write(name, contents[-1])
    for case in ("BBP01", *held["bern"], *held["strasbourg"]):
        write(f"copy/{case}.mp4.json", STEPS)
    checksums = [script("recipe").checksum(contents)]
    monkeypatch.setattr(script("multibypass140"), "FOLD_CHECKSUMS", checksums)
    assert ids(run("multibypass140", tmp_path / "copy", "--fold", 0, "--url", mirror)) == {
        "train": ["BBP01"],
        "validation": ["BBP02", "SBP02"],
        "test": ["BBP03", "SBP03"],
    }


@pytest.mark.parametrize(
    ("name", "served_as", "sizes"),
    [("multibypass140", "", [112, 28]), ("ophnet", "annotation", [445, 144, 154])],
)
def test_the_pinned_hash_fits_the_owners_files(
    real_data, run, mirror, tmp_path, name, served_as, sizes
):
    shutil.copytree(real_data / "activities" / name, tmp_path / "served" / served_as)
    assert [len(split) for split in run(name, "--url", mirror).values()] == sizes


@pytest.mark.parametrize(
    ("name", "files", "expected"),
    [
        (
            "cholec80",
            dict.fromkeys(["video40-phase.txt", "video41-phase.txt"], "Frame\tPhase\n0\tCut\n"),
            {"train": ["video40"], "test": ["video41"]},
        ),
        (
            "cholect50",
            dict.fromkeys(["labels/VID01.json", "labels/VID06.json", "labels/VID08.json"], T50),
            {"train": ["VID01"], "validation": ["VID08"], "test": ["VID06"]},
        ),
        (
            "cholect45",
            dict.fromkeys(["triplet/VID01.txt", "triplet/VID02.txt"], "0,1\n")
            | {"dict/triplet.txt": "0:hook,cut,liver\n"},
            {"train": ["VID01"], "test": ["VID02"]},
        ),
        (
            "jigsaws",
            dict.fromkeys(["Suturing_B001.txt", "Suturing_C001.txt"], "0 9 G1\n"),
            {"train": ["Suturing_C001"], "test": ["Suturing_B001"]},
        ),
        (
            "misaw",
            dict.fromkeys(["train/1_1_annotation.txt", "test/4_1_annotation.txt"], HANDS),
            {"train": ["1_1"], "test": ["4_1"]},
        ),
        (
            "petraw",
            dict.fromkeys(["Training/001.txt", "Test/002.txt"], HANDS),
            {"train": ["001"], "test": ["002"]},
        ),
        (
            "compass",
            {f"motion_primitives_{hand}/Suturing_S02_T01.txt": PRIMITIVES for hand in "LR"},
            {"train": ["Suturing_S02_T01"]},
        ),
    ],
)
def test_a_users_copy_gets_the_official_splits(run, write, tmp_path, capsys, name, files, expected):
    with pytest.raises(UserError, match="Ask for it at http"):
        run(name)
    for file, content in files.items():
        write(f"copy/{file}", content)
    assert ids(run(name, tmp_path / "copy")) == expected
    assert "Cite: " in capsys.readouterr().out


def test_daisi_keeps_its_splits(run, write, picture, tmp_path):
    picture("copy/images290/a.jpg")
    images = [{"filename": "a.jpg", "split": "val", "sentences": [{"raw": "Cut."}]}]
    write("copy/daisi_caption.json", json.dumps({"images": images}))
    assert run("daisi", tmp_path / "copy")["validation"]["captions"] == [["Cut."]]
