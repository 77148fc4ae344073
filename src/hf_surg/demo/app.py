"""The page: a tab for each thing that the models can do."""

from collections.abc import Callable, Sequence

import gradio as gr

from hf_surg.demo import instruction, next_activity, rating, review
from hf_surg.demo.models import Model
from hf_surg.demo.survey import Survey
from hf_surg.demo.views import panel, render


def build_app(models: Sequence[Model], survey: Survey | None = None) -> gr.Blocks:
    mentors = [model for model in models if model.task == "instruction"]
    predictors = [model for model in models if model.task == "activity"]
    with gr.Blocks(title="hf_surg", analytics_enabled=False) as app:
        panel(render("parts", "header"))
        with gr.Tabs():
            # A rater could try a question's image there, and so learn which model wrote what.
            if not (survey and len(mentors) > 1):
                _tab("Instruction", instruction.build, mentors)
            _tab("Next activity", next_activity.build, predictors)
            _tab("Review a case", review.build, predictors)
            if survey:
                with gr.Tab("Rating"):
                    rating.build(survey)
    return app


def _tab(title: str, build: Callable[[Model], None], models: Sequence[Model]) -> None:
    def fill(model: Model) -> None:
        build(model)
        panel(render("parts", "credit", model.name, model.synthetic))

    if not models:
        return
    with gr.Tab(title):
        if len(models) == 1:
            fill(models[0])
            return
        with gr.Tabs():
            for model in models:
                with gr.Tab(model.name):
                    fill(model)
