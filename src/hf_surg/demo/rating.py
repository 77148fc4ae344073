"""The Rating tab. The page gets a question's place in the rater's own order, never its model."""

import unicodedata

import gradio as gr

from hf_surg.demo.ratings import SCALE
from hf_surg.demo.survey import Survey
from hf_surg.demo.views import listen, panel, render
from hf_surg.errors import UserError

MAX_NAME = 80


def rater_of(name: str) -> str:
    """A rater who comes back may type their name in other letter case or spacing."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())[:MAX_NAME]


def sheet(survey: Survey, rater: str, place: int | None = None, after: int = -1) -> str:
    """The question at `place`; by default the next one that is open, or the thanks."""
    order = survey.order_for(rater)
    answers = survey.ratings.answers_of(rater)
    scores = [answers.get(question) for question in order]
    if place is None:
        waiting = [place for place, score in enumerate(scores) if score is None]
        place = min(waiting, key=lambda place: (place <= after, place), default=None)
    if place is None:
        return render("rating", "thanks", rater, scores)
    question = survey.ratings.questions[order[place]]
    shown = survey.image_urls[question["image"]], question["procedure"], question["instruction"]
    return render("rating", "question", rater, scores, place, SCALE, survey.synthetic, *shown)


def build(survey: Survey) -> None:
    def begin(name: str | None) -> str:
        if rater := rater_of(name or ""):
            return sheet(survey, rater)
        return render("parts", "problem", "Enter a name first", "Your answers are kept under it.")

    def rate(event: gr.EventData) -> str:
        # Each button says whose question it is, so an answer belongs to what was on the screen.
        rater, place = rater_of(event.rater), int(event.pick)
        answer = getattr(event, "answer", None)
        if answer is None:
            return sheet(survey, rater, place)
        try:
            survey.ratings.save(rater, survey.order_for(rater)[place], SCALE[answer])
        except UserError as error:
            raise gr.Error("That answer was not saved. Tell whoever runs the survey.") from error
        return sheet(survey, rater, after=place)

    with gr.Row(elem_classes="rater"):
        name = gr.Textbox(
            label="Your name or code",
            info="Enter the same one later to go on where you stopped.",
            max_length=MAX_NAME,
            max_lines=1,
        )
        start = gr.Button("Start", variant="primary", scale=0, min_width=120)
    page = panel(render("rating", "waiting", len(survey.ratings.questions)))
    if survey.synthetic_model:
        panel(render("rating", "credit"))
    listen(start.click, begin, name, page)
    listen(name.submit, begin, name, page)
    listen(page.select, rate, None, page)
