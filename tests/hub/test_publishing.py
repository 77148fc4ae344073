import json
import pickle
import sys
import time
from dataclasses import replace

import datasets
import pytest
from huggingface_hub import constants

import hf_surg
from hf_surg import UserError, cli, push_to_hub
from hf_surg.data import LOCAL_NAMES
from tests.hub.loopback_hub import READ_TOKEN

PARTS = "configuration", "modeling", "networks", "counts", "processing", "pipeline"
FORMAT_2_CODE = {"history_activity.py", "situations_activity.py"}
CODE = {f"{part}_activity.py" for part in PARTS} | FORMAT_2_CODE
CARD = {"README.md", "training_curve.svg", "training_record.json"}
MODEL = {"config.json", "processor_config.json", "model.safetensors", *CODE, *CARD}


@pytest.fixture
def command(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["hf-surg", "push", *map(str, arguments)])
        monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
        with pytest.raises(SystemExit) as stop:
            cli.main()
        return stop.value.code, *capsys.readouterr()

    return run


def test_a_model_goes_privately_in_one_commit_and_strays_stay(hub, model, command):
    (model / "checkpoint-3").mkdir()
    strays = ["optimizer.pt", "notes.py", "cases.json", "checkpoint-3/model.safetensors", ".env"]
    for name in strays:
        (model / name).write_text("private")
    code, out, _ = command(model, "org/next")
    repo = hub.repo("org/next")
    assert (code, repo.private, repo.commits, set(repo.files)) == (0, True, 1, MODEL)
    going, staying = out.split("These stay on this machine")
    assert all(name in going for name in MODEL)
    assert all(name.split("/")[0] in staying for name in [*strays, "seen.local.json"])
    assert f"{hub.url}/org/next" in out


def test_no_model_carries_a_case_id_or_a_local_path(hub, models):
    for (task, preset), folder in models.items():
        assert "Quixote" in str(folder)
        push_to_hub(folder, f"org/{task}-{preset}")
        files = hub.repo(f"org/{task}-{preset}").files
        assert [name for name, data in files.items() if b"Quixote" in data] == []


@pytest.mark.parametrize("path", ["/home/me/vit", "~/vit", "../vit", r"C:\Users\me\vit"])
def test_a_path_in_the_config_is_left_out_but_a_label_is_kept(hub, model, path):
    config = json.loads((model / "config.json").read_text())
    config["id2label"]["0"] = "/cut"
    (model / "config.json").write_text(json.dumps(config | {"encoder": {"files": [path]}}))
    push_to_hub(model, "org/next")
    published = json.loads(hub.repo("org/next").files["config.json"])
    assert published == config | {"encoder": {"files": ["(a local path)"]}}


def test_a_dry_run_lists_without_a_token_or_a_request(hub, dataset, command, monkeypatch):
    monkeypatch.delenv("HF_TOKEN")
    code, out, _ = command(dataset, "org/cases", "--dry-run", "--public")
    assert code == 0 and "data/train.parquet" in out and "PUBLIC" in out and hub.calls == []


def test_a_dataset_loads_back_by_config_without_its_local_names(hub, dataset):
    (dataset / LOCAL_NAMES).write_text("image,file_name\n")
    push_to_hub(dataset, "org/cases")
    repo = hub.repo("org/cases", "dataset")
    assert repo.private and repo.commits == 1 and LOCAL_NAMES not in repo.files
    assert b'load_dataset("org/cases")' in repo.files["README.md"]
    config = min(json.loads((dataset / "hf_surg_dataset.json").read_text())["configs"])
    for name in (None, config):
        local, remote = (datasets.load_dataset(one, name) for one in (str(dataset), "org/cases"))
        assert local["train"].to_list() == remote["train"].to_list() != []


def test_a_model_trained_on_a_pushed_dataset_names_it(hub, dataset, tmp_path):
    push_to_hub(dataset, "org/cases")
    hf_surg.train("org/cases", tmp_path / "out", settings={"epochs": 1}, progress=False)
    assert "datasets:\n- org/cases\n" in (tmp_path / "out" / "README.md").read_text()


def test_pushing_again_removes_a_split_that_is_gone_and_nothing_else(hub, cases, dataset):
    push_to_hub(dataset, "org/cases")
    files = hub.repo("org/cases", "dataset").files
    files["NOTES.md"] = b"written on the Hub"
    assert "data/test.parquet" in files
    hf_surg.prepare(replace(cases, has_splits=True), dataset, overwrite=True)
    push_to_hub(dataset, "org/cases")
    assert "data/test.parquet" not in files and "NOTES.md" in files


@pytest.mark.parametrize("what", ["captioner", "dataset"])
def test_going_public_with_a_memory_or_a_dataset_asks_first(hub, what, request, answer, command):
    folder = request.getfixturevalue(what)
    for typed in ("n\n", "\n", ""):
        answer(typed)
        code, out, error = command(folder, "org/open", "--public")
        assert code == 2 and "Make it public?" in out and "--yes" in error and hub.calls == []
    answer("Y\n")
    assert command(folder, "org/open", "--public")[0] == 0
    assert command(folder, "org/unasked", "--public", "--yes")[0] == 0
    assert [(repo.private, repo.commits) for repo in hub.repos.values()] == [(False, 1)] * 2


def test_a_private_push_never_lands_in_a_public_repo(hub, model, captioner):
    push_to_hub(model, "org/open", public=True)
    with pytest.raises(UserError, match="it is public"):
        push_to_hub(captioner, "org/open")
    assert set(hub.repo("org/open").files) == MODEL and len(hub.blobs) == 1


def test_opening_a_private_repo_asks_because_its_history_will_show(hub, model, answer):
    push_to_hub(model, "org/next")
    answer("no\n")
    with pytest.raises(UserError, match="needs a yes"):
        push_to_hub(model, "org/next", public=True)
    assert hub.repo("org/next").private
    answer("yes\n")
    push_to_hub(model, "org/next", public=True)
    assert not hub.repo("org/next").private


@pytest.mark.parametrize(
    ("token", "message"),
    [("", "token, found none"), ("hf_old", "did not accept"), (READ_TOKEN, "refused permission")],
)
def test_a_missing_or_refused_token_is_explained(hub, model, command, monkeypatch, token, message):
    monkeypatch.setenv("HF_TOKEN", token)
    code, _, error = command(model, "org/next")
    assert code == 2 and message in error and not hub.repos


@pytest.mark.parametrize("fault", ["hang up", 503])
@pytest.mark.parametrize("route", ["create", "info", "preupload", "batch", "blob", "commit"])
def test_running_again_finishes_a_broken_push(hub, model, monkeypatch, route, fault):
    monkeypatch.setattr(time, "sleep", lambda _: None)
    hub.faults[route] = fault
    with pytest.raises(UserError, match=r"(connection .* failed|busy).* Run the same command"):
        push_to_hub(model, "org/next")
    assert all(repo.private and not repo.files for repo in hub.repos.values())
    hub.faults.clear()
    hub.calls.clear()
    for _ in range(2):
        push_to_hub(model, "org/next")
    assert (set(hub.repo("org/next").files), hub.repo("org/next").commits) == (MODEL, 1)
    assert hub.calls.count("blob") == (0 if route == "commit" else 1)


def test_offline_mode_is_explained(hub, model, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(UserError, match="HF_HUB_OFFLINE"):
        push_to_hub(model, "org/next")


def test_a_bare_name_goes_to_the_user_and_into_the_snippet(hub, model):
    assert push_to_hub(model, "next") == f"{hub.url}/surgeon/next"
    assert b'model = "surgeon/next"' in hub.repo("surgeon/next").files["README.md"]


def test_sharded_weights_replace_whole_ones(hub, model):
    push_to_hub(model, "org/next")
    pipeline = hf_surg.pipeline(model)
    (model / "model.safetensors").unlink()
    pipeline.save_pretrained(model, max_shard_size="20KB")
    push_to_hub(model, "org/next")
    assert "model.safetensors" not in hub.repo("org/next").files
    assert hf_surg.pipeline("org/next")([]) == pipeline([])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("model.safetensors", pickle.dumps([1] * 99), "to hold safetensors"),
        ("model.safetensors", None, "Expected model.safetensors"),
        ("processor_config.json", None, "Expected processor_config.json"),
        ("pipeline_activity.py", None, "Expected pipeline_activity.py"),
        ("history_activity.py", None, "Expected history_activity.py"),
        ("config.json", b'{"model_type": "bert"}', "found a 'bert' model"),
        ("config.json", b"{", "damaged"),
        ("config.json", None, "it is neither"),
    ],
)
def test_a_damaged_folder_is_refused_before_any_request(hub, model, name, content, message):
    (model / name).write_bytes(content) if content else (model / name).unlink()
    with pytest.raises(UserError, match=message):
        push_to_hub(model, "org/next")
    assert hub.calls == []


def test_a_format_1_folder_goes_without_the_later_code(hub, model):
    config = json.loads((model / "config.json").read_text())
    (model / "config.json").write_text(json.dumps(config | {"format_version": 1}))
    for name in FORMAT_2_CODE:
        (model / name).unlink()
    push_to_hub(model, "org/next")
    assert set(hub.repo("org/next").files) == MODEL - FORMAT_2_CODE


def test_wrong_arguments_are_explained(hub, model, command):
    assert "such as org/name" in command(model, "my org/a/b")[2]
    assert "no such folder" in command(model / "absent", "org/next")[2]
    assert "Only --space takes several" in command(model, model, "org/next")[2]
    assert hub.calls == []
