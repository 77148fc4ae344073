import json
import shutil

import pytest
import torch

import hf_surg
from hf_surg import UserError
from hf_surg.api import training

SMALL = {"epochs": 2, "hidden_size": 16}


def test_the_test_split_changes_nothing(cases_csv, tmp_path):
    lines = cases_csv.read_text().splitlines()
    changed = [line.replace("skin", "secret") if line.endswith("test") else line for line in lines]
    (tmp_path / "cases.csv").write_text("\n".join(changed))
    first, second = (
        hf_surg.train(path, settings=SMALL) for path in (cases_csv, tmp_path / "cases.csv")
    )
    assert first.processor.labels == second.processor.labels
    assert all(map(torch.equal, first.model.parameters(), second.model.parameters()))


def test_a_model_is_replaced_only_if_asked(tiny_models, cases_csv, tmp_path):
    out = shutil.copytree(tiny_models["activity"], tmp_path / "model")
    with pytest.raises(UserError, match="--overwrite"):
        hf_surg.train(cases_csv, out, settings=SMALL, seed=5)
    assert hf_surg.api.load(out).record.seed == 0
    hf_surg.train(cases_csv, out, settings=SMALL, seed=5, overwrite=True)
    assert hf_surg.api.load(out).record.seed == 5


def test_other_files_are_never_replaced(cases_csv, tmp_path):
    (tmp_path / "thesis.txt").write_text("mine")
    with pytest.raises(UserError, match="other files"):
        hf_surg.train(cases_csv, tmp_path, overwrite=True)
    assert (tmp_path / "thesis.txt").read_text() == "mine"


@pytest.mark.parametrize("task", ["activity", "instruction"])
def test_nor_are_files_added_to_a_model(task, tiny_models, tiny_runs, tmp_path):
    data, settings = tiny_runs[task]
    out = shutil.copytree(tiny_models[task], tmp_path / "model")
    hf_surg.train(data, out, settings=settings, overwrite=True)
    (out / ".git").mkdir()
    with pytest.raises(UserError, match=r"found \.git too"):
        hf_surg.train(data, out, settings=settings, overwrite=True)
    with pytest.raises(UserError, match="outside --out"):
        hf_surg.train(data, tmp_path / "new", tensorboard=tmp_path / "new" / "logs")


def test_a_failed_save_leaves_the_earlier_model_whole(
    tiny_models, cases_csv, tmp_path, monkeypatch
):
    def full_disk(*_):
        raise OSError("No space left on device")

    out = shutil.copytree(tiny_models["activity"], tmp_path / "model")
    before = {path.name: path.read_bytes() for path in out.iterdir()}
    monkeypatch.setattr(training, "write_model_card", full_disk)
    with pytest.raises(OSError, match="space"):
        hf_surg.train(cases_csv, out, settings=SMALL, seed=5, overwrite=True)
    assert {path.name: path.read_bytes() for path in out.iterdir()} == before

    # The failed run's checkpoint belongs to its seed, and must not seep into another run.
    monkeypatch.undo()
    later = hf_surg.train(cases_csv, out, settings=SMALL, seed=6, overwrite=True)
    clean = hf_surg.train(cases_csv, settings=SMALL, seed=6)
    assert all(map(torch.equal, later.model.parameters(), clean.model.parameters()))


def test_several_sources_are_mixed_and_a_transfer_is_recorded(tiny_models, tmp_path):
    for name in "ab":
        rows = [f"{name}{n},{label}" for n in range(2) for label in ("open skin", name, "stop")]
        (tmp_path / f"{name}.csv").write_text("\n".join(["case_id,activity", *rows]))
    sources = [tmp_path / "a.csv", tmp_path / "b.csv"]
    hf_surg.train(sources, tmp_path / "model", from_model=tiny_models["activity"])
    record = json.loads((tmp_path / "model" / "training_record.json").read_text())
    assert record["counts"]["cases"] == 4
    assert [step["counts"]["cases"] for step in record["lineage"]] == [11]


def test_images_take_no_transfer(tiny_models, image_folder):
    with pytest.raises(UserError, match="for activities"):
        hf_surg.train(image_folder, from_model=tiny_models["instruction"])


def test_another_version_never_resumes_a_checkpoint(cases_csv, tmp_path, monkeypatch):
    folders = []

    def stop(checkpoint):
        folders.append(checkpoint._path.parent)
        raise KeyboardInterrupt

    monkeypatch.setattr("hf_surg.training.checkpoints.Checkpoint.restore", stop)
    for number in "1.0", "1.0", "2.0":
        monkeypatch.setattr(training, "version", lambda _, number=number: number)
        with pytest.raises(KeyboardInterrupt):
            hf_surg.train(cases_csv, tmp_path / "model", settings=SMALL)
    assert folders[0] == folders[1] != folders[2]
