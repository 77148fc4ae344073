import shutil

import pytest

import hf_surg
from hf_surg import UserError


@pytest.fixture
def unsplit_training_cases(cases_csv, tmp_path):
    lines = [line for line in cases_csv.read_text().splitlines() if not line.endswith("test")]
    (tmp_path / "seen.csv").write_text("\n".join(line.rpartition(",")[0] for line in lines))
    return tmp_path / "seen.csv"


def test_accuracy_is_what_the_pipeline_gets_right(tiny_models, cases_csv):
    pipeline, hits = hf_surg.pipeline(tiny_models["activity"]), []
    for case in hf_surg.data.load(cases_csv).splits["test"]:
        labels = [step["label"] for step in case["activities"]]
        hits += [pipeline(labels[:n])[0]["label"] == labels[n] for n in range(1, len(labels))]
    scores = hf_surg.evaluate(tiny_models["activity"], cases_csv)
    assert scores["examples"] == len(hits)
    assert scores["metrics"]["accuracy"] == pytest.approx(sum(hits) / len(hits))


def test_training_cases_do_not_pass_for_a_test(tiny_models, unsplit_training_cases):
    with pytest.raises(UserError, match="learnt from 11 of these 11"):
        hf_surg.evaluate(tiny_models["activity"], unsplit_training_cases)
    scores = hf_surg.evaluate(tiny_models["activity"], unsplit_training_cases, split="train")
    assert scores["seen_in_training"] == 11


def test_nor_do_those_of_a_source_model(tiny_models, unsplit_training_cases, tmp_path):
    (tmp_path / "new.csv").write_text("case_id,activity\nx,open skin\nx,close skin")
    trained = hf_surg.train(tmp_path / "new.csv", from_model=tiny_models["activity"])
    with pytest.raises(UserError, match="learnt from 11"):
        hf_surg.evaluate(trained, unsplit_training_cases)


def test_another_systems_predictions_get_the_same_metrics(tiny_models, image_folder, tmp_path):
    header, *rows = (image_folder / "metadata.csv").read_text().splitlines()
    lines = [header, *(row for row in rows if row.endswith("test"))]
    (tmp_path / "theirs.csv").write_text("\n".join(",".join(one.split(",")[:2]) for one in lines))
    theirs = hf_surg.evaluate(tmp_path / "theirs.csv", image_folder)
    ours = hf_surg.evaluate(tiny_models["instruction"], image_folder)
    assert theirs["examples"] == ours["examples"] == 5
    assert theirs["metrics"]["bleu1"] == pytest.approx(100)
    assert set(theirs["metrics"]) <= set(ours["metrics"])


def test_the_wrong_data_or_split_is_named(tiny_models, image_folder, cases_csv):
    with pytest.raises(UserError, match="holds images"):
        hf_surg.evaluate(tiny_models["activity"], image_folder)
    with pytest.raises(UserError, match="found: train, test"):
        hf_surg.evaluate(tiny_models["activity"], cases_csv, split="validation")


def test_a_missing_or_damaged_model_is_named(tiny_models, cases_csv, tmp_path):
    with pytest.raises(UserError, match="no such folder"):
        hf_surg.evaluate(tmp_path / "absent", cases_csv)
    weights = shutil.copytree(tiny_models["activity"], tmp_path / "cut") / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:500])
    with pytest.raises(UserError, match="Could not open"):
        hf_surg.evaluate(tmp_path / "cut", cases_csv)
