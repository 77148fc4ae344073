"""The training curve as a small SVG. Importing matplotlib would take as long as a training run."""

from collections.abc import Mapping, Sequence
from html import escape
from typing import Any

Points = Sequence[Mapping[str, Any]]

PANEL_WIDTH, HEIGHT = 380, 250
LEFT, RIGHT, TOP, BOTTOM = 48, 360, 52, 208
SERIES = {"loss": ("training loss", "#2166ac"), "validation": ("validation loss", "#d6600a")}


def curve_svg(curve: Points) -> str:
    """One panel for each stage, all on one scale of loss."""
    stages: dict[str, list[Mapping[str, Any]]] = {}
    for point in curve:
        stages.setdefault(point["stage"], []).append(point)
    highest = max(point[name] or 0 for point in curve for name in SERIES) or 1
    panels = "".join(
        f'<g transform="translate({index * PANEL_WIDTH})">\n{_panel(*stage, highest)}\n</g>\n'
        for index, stage in enumerate(stages.items())
    )
    width = PANEL_WIDTH * len(stages)
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{HEIGHT}" '
        f'viewBox="0 0 {width} {HEIGHT}" font-family="sans-serif" font-size="12">\n'
        f'<rect width="100%" height="100%" fill="white"/>\n{panels}</svg>\n'
    )


def _ticks(highest: float) -> list[float]:
    """Round numbers from zero to at least `highest`."""
    steps = (digit * 10.0**power for power in range(-3, 40) for digit in (1, 2, 5))
    step = next(step for step in steps if 5 * step >= highest)
    return [index * step for index in range(6) if (index - 1) * step < highest]


def _text(x: float, y: float, text: str, anchor: str = "start", colour: str = "#333") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" fill="{colour}">{text}</text>'


def _panel(stage: str, points: Points, highest: float) -> str:
    epochs, losses = _ticks(points[-1]["epoch"]), _ticks(highest)

    def x(epoch: float) -> float:
        return LEFT + (RIGHT - LEFT) * epoch / epochs[-1]

    def y(loss: float) -> float:
        return BOTTOM - (BOTTOM - TOP) * loss / losses[-1]

    parts = [
        _text(LEFT, 18, f'<tspan font-weight="bold">{escape(stage)}</tspan>'),
        _text((LEFT + RIGHT) / 2, BOTTOM + 34, "epoch", "middle"),
        *(_text(x(epoch), BOTTOM + 17, f"{epoch:g}", "middle") for epoch in epochs),
    ]
    for loss in losses:
        parts.append(f'<path d="M{LEFT} {y(loss):.0f}H{RIGHT}" stroke="#ddd"/>')
        parts.append(_text(LEFT - 8, y(loss) + 4, f"{loss:g}", "end"))
    for index, (name, (title, colour)) in enumerate(SERIES.items()):
        line = [f"{x(p['epoch']):.1f},{y(p[name]):.1f}" for p in points if p[name] is not None]
        if line:
            # The last point is there twice, so that a curve of one point shows as a dot.
            parts.append(
                f'<polyline points="{" ".join([*line, line[-1]])}" fill="none" stroke="{colour}" '
                f'stroke-width="{2 if len(line) > 1 else 6}" stroke-linecap="round"/>'
            )
            parts.append(_text(LEFT + 100 * index, 38, title, colour=colour))
    return "\n".join(parts)
