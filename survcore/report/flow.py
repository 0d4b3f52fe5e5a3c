"""The diagram of who entered an analysis, who left it and why, and how the others' follow-up ended."""

import pandas as pd
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle

from survcore.report.drawing import BLUE, GREY, INK, Panel, column_width
from survcore.report.formats import count, counted, listed
from survcore.report.lettering import wrapped
from survcore.study.designs import SampledDesign

# In inches.
LINE = 0.155
PADDING = 0.08
GAP = 0.16
STEM = 0.35
Box = tuple[list[str], bool]  # its lines, and whether it lies on the main path


def flow_diagram(steps: pd.DataFrame, outcomes: pd.DataFrame, design: SampledDesign, rounded: bool) -> Panel:
    """With `rounded`, each total is a sum of counts that were rounded up."""
    total, kept = steps["remaining"].iloc[[0, -1]]
    left = steps[steps["excluded"] > 0]
    reasons = [f"{row.step}: {count(row.excluded)}" for row in left.itertuples()]
    # In a sample chosen by its outcome, a share would be taken for a risk.
    shares = ["" if design.columns else f" ({share:.0%})" for share in outcomes["count"] / kept]
    ends = [f"{count(row.count)} {row.status}{share}" for row, share in zip(outcomes.itertuples(), shares, strict=True)]
    bound = "At most " if rounded else ""
    source = f"{count(total)} in the cohort" if design.case_cohort else f"{counted(total, 'sample')} in the files"
    boxes: list[Box] = [
        ([bound + source], True),
        ([f"{bound}{count(total - kept)} left out" if reasons else "None left out", *reasons], False),
        ([f"{counted(kept, 'sample')} analysed", *ends], True),
    ]
    width = column_width()
    boxes = [(_wrapped(lines, width - _left(main) - 0.22), main) for lines, main in boxes]
    description = (
        f"Flow diagram: of {bound.lower()}{counted(total, 'sample')}, {count(kept)} were analysed: {listed(ends)}."
    )
    if reasons:
        description += f" Left out were {'; '.join(reasons)}."
    ended = pd.DataFrame({"kind": "outcome", "step": outcomes["status"], "remaining": outcomes["count"]})
    height = sum(_height(lines) + GAP for lines, _ in boxes) - GAP + 0.04
    data = pd.concat([steps, ended], ignore_index=True)
    panel = Panel("Flow of samples", description, data=data, source="flow", height=height)
    with panel.canvas() as figure:

        def line(xs: list[float], ys: list[float], marker: str) -> None:
            shares = [x / width for x in xs], [y / height for y in ys]
            figure.add_artist(Line2D(*shares, color=GREY, linewidth=1, marker=marker, markevery=[1], markersize=6))

        top = height - 0.02
        first_bottom = height - 0.02 - _height(boxes[0][0])
        for lines, main in boxes:
            x = _left(main)
            tall = _height(lines)
            colours = ("#E8F2F9", BLUE) if main else ("#F4F6F8", GREY)
            corner = (x / width, (top - tall) / height)
            size = ((width - 0.02 - x) / width, tall / height)
            figure.add_artist(Rectangle(corner, *size, facecolor=colours[0], edgecolor=colours[1], linewidth=0.8))
            for number, text in enumerate(lines):
                place = (x + 0.12) / width, (top - PADDING - LINE * (number + 0.5)) / height
                figure.text(*place, text, va="center", color=INK, weight="normal" if number else "bold")
            if not main:
                line([STEM, x - 0.05], [top - tall / 2] * 2, ">")
            elif top < first_bottom:
                line([STEM, STEM], [first_bottom, top + 0.05], "v")
            top -= tall + GAP
    return panel


def _height(lines: list[str]) -> float:
    return LINE * len(lines) + 2 * PADDING


def _left(main: bool) -> float:
    return 0.02 if main else STEM + 0.3


def _wrapped(items: list[str], room: float) -> list[str]:
    return [line for at, item in enumerate(items) for line in wrapped(item, room, bold=not at).split("\n")]
