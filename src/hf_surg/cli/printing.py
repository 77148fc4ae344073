"""Scores and predictions as a terminal shows them."""

import json
from collections.abc import Mapping, Sequence
from typing import Any
from unicodedata import category

from hf_surg.durations import clock


def print_json(document: Any) -> None:
    print(json.dumps(document, indent=1))


def print_scores(scores: Mapping[str, Any]) -> None:
    from hf_surg.hub.scores import figure

    note = " of synthetic data, which say nothing of real accuracy" if scores["synthetic"] else ""
    print(f"Scores on {scores['examples']:,} {scores['split']} examples{note}:")
    width = max(map(len, scores["metrics"]))
    for name, value in scores["metrics"].items():
        line = f"  {name:<{width}}  {figure(name, value):>7}"
        if interval := scores.get("intervals", {}).get(name):
            line += "  (95%: {} to {})".format(*(figure(name, end) for end in interval))
        baselines = [
            f"{baseline.replace('_', ' ')} {figure(name, own[name])}"
            for baseline, own in scores.get("baselines", {}).items()
            if name in own
        ]
        print(f"{line}  baselines: {', '.join(baselines)}" if baselines else line)
    for point in scores.get("chosen_precisions", ()):
        if point["precision"] is not None:
            print(
                f"  With --precision {point['chosen']}: answers {point['coverage']:.0%} of the "
                f"time, and is right in {point['precision']:.1%} of those."
            )
    if scores.get("seen_in_training"):
        print(f"The model learnt from {scores['seen_in_training']} of these, which flatters it.")


def print_predictions(results: Sequence[Mapping[str, Any]]) -> None:
    for result in results:
        source, first = result["input"], result["predictions"][0]
        title = source if isinstance(source, str) else f"After {source[-1]}"
        if "case_id" in result:
            title += f", case {result['case_id']}"
        if "seconds" in result:
            title += f" at {clock(result['seconds'])}"
        lines = [title]
        if result.get("unknown"):
            lines.append(
                f"  Not seen in training, so read by its words: {'; '.join(result['unknown'])}"
            )
        if first.get("abstained"):
            lines.append(
                f"  No answer. {first.get('reason', 'Not sure enough for that precision.')}"
            )
        else:
            lines += map(_answer, result["predictions"])
        if "seconds_to_next" in first:
            waits = map(clock, (first["seconds_to_next"], first["seconds_to_end"]))
            lines.append(
                "  From the start of this activity: about {} to the next, {} to the end.".format(
                    *waits
                )
            )
        for line in lines:
            # A label must not be able to send the terminal an escape sequence.
            print("".join(" " if category(letter) == "Cc" else letter for letter in line))


def _answer(entry: Mapping[str, Any]) -> str:
    if "label" in entry:
        return f"  {entry['score']:6.1%}  {entry['label']}"
    # An instruction's score ranks it, and is no probability.
    return f"  {entry['score']:.2f}  {entry['generated_text']}  [{entry['source']}]"
