"""Every tab in Chromium, and the server behind them."""

import io
import socket
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from threading import Barrier

import httpx
import numpy as np
import pytest
from PIL import ExifTags, Image
from playwright.sync_api import expect

from benchmarks.demo_speed import running_demo
from hf_surg.data import image_bytes
from hf_surg.data.schema import activity, case_dataset
from hf_surg.demo import picker, review
from hf_surg.demo.app import build_app
from hf_surg.demo.instruction import example_images
from hf_surg.demo.models import open_models
from hf_surg.demo.ratings import summarise
from hf_surg.demo.server import launch
from hf_surg.demo.survey import open_survey
from hf_surg.demo.views import percent
from hf_surg.errors import UserError

MARKUP = "<b id=marked>cut</b> **now** ${7*7} {{value}} @children &amp;"


@pytest.fixture(scope="module")
def survey(mentor, scenes, tmp_path_factory):
    return open_survey([mentor], scenes, tmp_path_factory.mktemp("ratings"), sample=3)


@pytest.fixture(scope="module")
def address(serve, mentor, predictor, survey):
    return serve([mentor, predictor], survey)


@pytest.fixture
def scratch(tmp_path, monkeypatch, address):
    """The server's temporary folder."""
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return tmp_path


def upload(page, name, content):
    file = {"name": name, "mimeType": "application/octet-stream", "buffer": content}
    page.locator(".picker:visible input").set_input_files(file)


def choose(page, title, typed, option):
    box = page.get_by_label(title, exact=True)
    box.clear()
    box.press_sequentially(typed)
    # Another list may still be fading out, with the same option in it.
    options = page.locator(f"#{box.get_attribute('aria-controls')}").get_by_role("option")
    expect(options.filter(has_not_text=typed)).to_have_count(0)
    options.and_(page.get_by_label(option, exact=True)).click()


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def by_hand(label):
    left, right = label.replace(", none", "").split(" | ")
    return f"L {left} R {right}"


def test_instruction_tab(visit, address, mentor, scenes, scratch):
    page = visit(address, "Instruction")
    expect(page.get_by_text("not a medical device")).to_have_count(1)

    def shows(answers):
        for part, values in {
            "text": [one["generated_text"] for one in answers],
            "tag": [one["source"] for one in answers],
            "figure": [f"{one['score']:.2f}" for one in answers],
        }.items():
            expect(page.locator(f".instructions .{part}")).to_have_text(values)

    page.get_by_title("Synthetic scene 1").click()
    shows(mentor.pipeline(example_images()["Synthetic scene 1"]))
    expect(page.locator(".instructions li")).to_have_count(5)
    expect(page.locator(".examples [aria-pressed=true]")).to_have_accessible_name(
        "Synthetic scene 1"
    )

    # As a phone saves it: on its side, with a tag that says so.
    upright = Image.open(io.BytesIO(next(image_bytes(scenes.splits["train"]))))
    tags, file = Image.Exif(), io.BytesIO()
    tags[ExifTags.Base.Orientation] = 6
    upright.rotate(90, expand=True).save(file, "PNG", exif=tags)
    upload(page, "photo.png", file.getvalue())
    shows(mentor.pipeline(upright))

    procedure = mentor.pipeline.processor.procedures[-1]
    assert mentor.pipeline(upright, procedure=procedure) != mentor.pipeline(upright)
    sent = []
    page.on("request", lambda one: "queue/join" in one.url and sent.append(one))
    choose(page, "Procedure", procedure, procedure)
    shows(mentor.pipeline(upright, procedure=procedure))
    assert len(sent) == 1

    page.get_by_title("Random noise").click()
    expect(page.locator(".refusal")).to_contain_text("this model learnt from")
    expect(page.locator(".instructions")).to_have_count(0)

    upload(page, "notes.png", b"not a picture")
    expect(page.locator(".problem")).to_contain_text("expected one of JPEG")

    press(page, "Use the webcam")
    page.wait_for_function("document.querySelector('video').videoWidth > 0")
    press(page, "Take the picture")
    page.wait_for_function("document.querySelector('.picture')?.naturalWidth > 252")
    assert not page.locator("video").evaluate("video => video.srcObject.active")
    assert not list(scratch.iterdir())


def test_next_activity_tab(visit, address, predictor):
    page = visit(address, "Next activity")

    def shows(history):
        expect(page.locator(".history .text")).to_have_text(list(map(by_hand, history)))
        best = predictor.pipeline(history)
        labels = [one["label"] for one in best]
        expect(page.locator(".predictions .text")).to_have_text(list(map(by_hand, labels)))
        figures = [percent(one["score"]) for one in best]
        expect(page.locator(".predictions .figure")).to_have_text(figures)
        return labels

    history = [shows([])[1]]
    page.locator(".predictions button").nth(1).click()
    shows(history)
    press(page, "Add")
    expect(page.get_by_text("Choose an action for each hand.")).to_be_visible()
    choose(page, "Left hand", "forceps, sk", "hold, forceps, skin")
    choose(page, "Right hand", "drill, vert", "drill, drill, vertebra")
    press(page, "Add")
    shows([*history, "hold, forceps, skin | drill, drill, vertebra"])
    expect(page.locator(".history .tag")).to_have_text(["new to the model"])
    expect(page.locator(".instruments h3")).to_contain_text(["left hand", "right hand"])
    expect(page.locator(".continuation li")).to_have_count(9)

    other = visit(address, "Next activity")
    choose(other, "Left hand", "idl", "idle")
    choose(other, "Right hand", "gauze, sk", "swab, gauze, skin")
    press(other, "Add")
    expect(other.locator(".history .text")).to_have_text(["L idle R swab, gauze, skin"])

    press(page, "Undo")
    shows(history)
    press(page, "Clear")
    shows([])


def test_review_tab(visit, address, predictor, cases, as_table, scratch):
    page = visit(address, "Review a case")
    page.get_by_title("Synthetic LDH case").click()
    expect(page.locator("h2.text")).to_contain_text("synthetic-LDH")

    new, learnt = cases.splits["test"][0], cases.splits["train"][0]
    upload(page, "cases.csv", as_table([new, learnt]))
    expect(page.locator("h2.text")).to_have_text(new["case_id"])
    expect(page.locator(".caution")).to_have_count(0)
    verdicts = predictor.pipeline.review(new["activities"])
    surprises = [
        f"{-np.log2(one['score']):.1f} bits" if one["known"] else "new" for one in verdicts
    ]
    expect(page.locator(".steps .key")).to_have_text(surprises)
    expect(page.locator(".timeline span")).to_have_count(len(verdicts))
    for row, one, verdict in zip(
        page.locator(".steps td:last-child").all_inner_texts(),
        new["activities"],
        verdicts,
        strict=True,
    ):
        expected = verdict["expected"][0]["label"]
        shown = "this step" if expected == one["label"] else by_hand(expected)
        assert shown in " ".join(row.split())
    page.locator(".timeline span").last.click()
    expect(page.locator(".steps tr").last).to_be_focused()
    expect(page.locator(".steps tr").last).to_be_in_viewport()

    choose(page, "Case", learnt["case_id"], learnt["case_id"])
    expect(page.locator("h2.text")).to_have_text(learnt["case_id"])
    expect(page.locator(".caution")).to_contain_text("learnt from this case")

    upload(page, "prices.csv", b"fruit,price\napple,3\n")
    expect(page.locator(".problem")).to_contain_text("prices.csv")
    expect(page.locator(".problem")).not_to_contain_text(str(scratch))
    assert not list(scratch.iterdir())

    page.locator(".picker:visible").evaluate(
        """(box, size) => {
          const dataTransfer = new DataTransfer();
          dataTransfer.items.add(new File([new Uint8Array(size)], "huge.csv"));
          box.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
        }""",
        picker.MAX_UPLOAD_MB * 10**6 + 1,
    )
    expect(page.locator(".problem")).to_contain_text("up to 32 MB")


def test_rating_tab_saves_at_once_and_a_rater_comes_back(visit, address, survey):
    def begin(name):
        page.get_by_label("Your name or code").fill(name)
        press(page, "Start")

    page = visit(address, "Rating")
    press(page, "Start")
    expect(page.locator(".problem")).to_contain_text("Enter a name")
    expect(page.locator(".credit:visible")).to_contain_text("synthetic data")
    begin("Rater One")
    order = survey.order_for("rater one")
    first = survey.ratings.questions[order[0]]
    expect(page.locator(".question .text")).to_have_text([first["procedure"], first["instruction"]])
    expect(page.locator(".question img")).to_have_attribute(
        "src", survey.image_urls[first["image"]]
    )
    press(page, "Very Related")
    expect(page.locator(".progress")).to_contain_text("1 of 3 saved")
    # The second half of a slow double click.
    page.locator(".answers button").first.dispatch_event("click", {"detail": 2})

    page.reload()
    page.get_by_role("tab", name="Rating").click()
    begin(" rater  ONE ")
    expect(page.locator("[aria-current=step]")).to_have_text("2")
    assert survey.ratings.answers_of("rater one") == {order[0]: 1}
    press(page, "Not Related")
    expect(page.locator("[aria-current=step]")).to_have_text("3")
    press(page, "Impossible to Tell")
    expect(page.get_by_text("Thank you")).to_be_visible()
    press(page, "1")
    expect(page.locator(".answers [aria-pressed=true]")).to_have_text("Very Related")
    press(page, "Related")
    expect(page.get_by_text("Thank you")).to_be_visible()
    assert survey.ratings.answers_of("rater one") == dict(zip(order, (0.75, 0.25, 0), strict=True))


def test_users_text_stays_text(visit, serve, train, mentor, predictor, scenes, tmp_path):
    steps = [activity(label) for label in (MARKUP, "rinse", "sew")] * 3
    plain = case_dataset(
        {"case_id": str(n), "procedure": None, "site": None, "activities": steps[n:]}
        for n in range(3)
    )
    own = replace(train(plain, tmp_path / "model", folds=1, epochs=1, hidden_size=8), name=MARKUP)

    def writer(image, **options):
        return [one | {"generated_text": MARKUP} for one in mentor.pipeline(image, **options)]

    writer.processor = mentor.pipeline.processor
    marked = replace(mentor, pipeline=writer)
    survey = open_survey([marked], scenes, tmp_path / "ratings", sample=1)
    page = visit(serve([marked, own, predictor], survey), "Instruction")

    def is_text(selector):
        expect(page.locator(f"{selector}:visible").first).to_have_text(MARKUP)
        expect(page.locator("#marked")).to_have_count(0)

    page.get_by_title("Synthetic scene 1").click()
    is_text(".instructions .text")

    page.get_by_role("tab", name="Next activity").click()
    expect(page.get_by_role("tab", name=MARKUP)).to_be_visible()
    choose(page, "Activity", "cut", MARKUP)
    press(page, "Add")
    is_text(".history .text")
    expect(page.locator(".instruments:visible")).to_have_count(0)
    page.get_by_role("tab", name=predictor.name).click()
    expect(page.locator(".instruments:visible")).to_have_count(1)
    expect(page.locator(".history:visible")).to_have_count(0)

    page.get_by_role("tab", name="Review a case").click()
    upload(page, "case.csv", f"case_id,activity\n{MARKUP},{MARKUP}\n{MARKUP},sew\n".encode())
    is_text("h2.text")
    is_text(".steps .text")
    page.get_by_role("tab", name=predictor.name).click()
    expect(page.locator(".examples .plain:visible").first).to_be_visible()
    upload(page, "case.csv", f'activity\n"{MARKUP} | "">{MARKUP}"\n'.encode())
    expect(page.locator(".steps .hands:visible").first).to_have_text(f'L {MARKUP} R ">{MARKUP}')
    expect(page.locator("#marked")).to_have_count(0)

    page.get_by_role("tab", name="Rating").click()
    page.get_by_label("Your name or code").fill(f'">{MARKUP}')
    press(page, "Start")
    is_text(".question .instruction")


def test_raters_get_nothing_that_names_a_model(serve, visitor, mentor, scenes, tmp_path):
    def terse(image, **options):
        return [{"generated_text": "cut here", "abstained": False}]

    models = [mentor, replace(mentor, name="terse-model", pipeline=terse)]
    survey = open_survey(models, scenes, tmp_path, sample=2)
    address = serve(models, survey)
    rater = visitor(address)
    sent = [httpx.get(address + path).text for path in ("", "config", "gradio_api/info")]
    sent += rater.send("begin", "r")
    for place in range(4):
        answer = "Not Related" if "cut here" in sent[-1] else "Very Related"
        sent += rater.send("rate", rater="r", pick=place, answer=answer)
    assert not any(model.name in text for model in models for text in sent)
    assert '"instruct"' not in sent[1]
    means = {name: model["mean"] for name, model in summarise(tmp_path)["models"].items()}
    assert means == {mentor.name: 1, "terse-model": 0.25}


def test_twenty_visitors_at_once(
    visitor, address, mentor, predictor, survey, scenes, cases, as_table
):
    labels = predictor.pipeline.processor.labels
    images = list(image_bytes(scenes.splits["train"]))
    instructions = [answers[0]["generated_text"] for answers in mentor.pipeline(images[:4])]
    case = cases.splits["test"][0]
    together = Barrier(20, timeout=120)

    def work(number):
        one = visitor(address)
        together.wait()
        one.send("pick", None, pick=number + 1)
        history = one.send("pick", None, pick=number + 21)[1]
        assert [label for label in labels if f'"{label}"' in history] == labels[number:40:20]
        # Five visitors send the same file at the same time.
        answers = one.upload("instruct", "a.png", images[number % 4], "")
        assert answers.split('class="text">')[1].startswith(instructions[number % 4])
        table = as_table([case | {"case_id": f"case {number}"}])
        assert f">case {number}<" in one.upload("review", "a.csv", table)
        one.send("rate", rater=f"v{number}", pick=0, answer="Related")

    with ThreadPoolExecutor(20) as pool:
        list(pool.map(work, range(20)))
    assert sum(rater.startswith("v") for rater, _, _ in survey.ratings.answers()) == 20


def test_only_the_page_is_served(address, survey, tmp_path, monkeypatch):
    # Gradio would serve this file: it lies in the folder that all Gradio apps share.
    monkeypatch.setenv("GRADIO_EXAMPLES_CACHE", str(tmp_path))
    (tmp_path / "other.txt").write_text("private")
    with httpx.Client(base_url=address) as http:
        for path in (tmp_path / "other.txt", survey.ratings.folder / "survey.json"):
            assert http.get(f"gradio_api/file={path}").status_code == 404
        assert http.post("gradio_api/upload", files={"files": b"x"}).status_code == 404
        assert http.get("gradio_api/deep_link?session_hash=a").status_code == 404
        assert http.get("config", headers={"Host": "other.invalid"}).status_code == 400
        answer = http.get("config")
    assert answer.headers["Content-Security-Policy"].startswith("default-src 'self'")
    assert not answer.json()["analytics_enabled"] and not answer.json()["run_history"]


def test_a_case_past_the_limit_is_refused(visitor, address, cases, as_table, monkeypatch):
    monkeypatch.setattr(review, "MAX_STEPS", 5)
    table = as_table([cases.splits["test"][0]])
    assert "up to 5 activities" in visitor(address).upload("review", "a.csv", table)


def test_a_port_in_use_is_a_clear_error():
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(UserError, match="--port"):
        launch(build_app([]), taken.getsockname()[1])


def test_the_command_offers_the_quickstart_on_loopback(home, mentor, predictor, monkeypatch):
    monkeypatch.setenv("GRADIO_SERVER_NAME", "localhost")
    with running_demo(cwd=home) as address:
        assert address.startswith("http://127.0.0.1:")
        components = httpx.get(address + "config").json()["components"]
    tabs = [one["props"]["label"] for one in components if one["type"] == "tabitem"]
    assert tabs == ["Instruction", "Next activity", "Review a case"]
    assert [path.name for path in home.iterdir()] == ["quickstart"]


def test_without_models_it_says_how_to_make_them(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UserError, match="make quickstart"):
        open_models([])


def test_folders_of_one_name_are_told_apart(home, predictor, tmp_path):
    folder = home / "quickstart/activity-model"
    twin = tmp_path / folder.name
    twin.mkdir()
    for file in folder.iterdir():
        (twin / file.name).symlink_to(file)
    names = [model.name for model in open_models([folder, twin, f"{folder}/"])]
    assert len(names) == len(set(names)) == 2
