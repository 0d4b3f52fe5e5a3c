"""The states as boxes, and the transitions as arrows with their counts."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch, Rectangle

from survcore.report.drawing import BLUE, GREY, INK, Panel
from survcore.report.formats import count, listed
from survcore.report.lettering import text_height, wrapped

# In inches. The states stand in a column, and an arrow that passes a state bows out to one side.
BOX_WIDTH = 1.6
PADDING = 0.36
GAP = 0.42
BOW = 0.42
MARGIN = 0.08
LABEL = 0.2


def diagram(transitions: pd.DataFrame, states: list[str]) -> Panel:
    """`states` are in an order in which every transition leads forwards."""
    moves = [
        (states.index(a), states.index(b), events) for a, b, events in transitions[["from", "to", "events"]].values
    ]
    lanes = _lanes([(first, last) for first, last, _ in moves if last - first > 1])
    left, right = (max([0, *(side * lane for lane in lanes.values())]) for side in (-1, 1))
    width = BOX_WIDTH + BOW * (left + right) + 2 * LABEL
    names = [wrapped(state, BOX_WIDTH - 0.1, bold=True) for state in states]
    tall = PADDING + max(map(text_height, names))
    height = (tall + GAP) * len(states) - GAP + 2 * MARGIN
    counts = [f"{count(events)} from {states[first]} to {states[last]}" for first, last, events in moves]
    description = f"Diagram of the states, with the transitions {listed(counts, 40)}."
    panel = Panel(
        "States and transitions", description, data=transitions, source="transitions", width=width, height=height
    )
    with panel.canvas() as figure:
        # The paper has the last word on the width.
        bow = min(BOW, (panel.width - BOX_WIDTH - 2 * LABEL) / max(left + right, 1))
        middle = (panel.width + bow * (left - right)) / 2
        heights = height - MARGIN - tall / 2 - (tall + GAP) * np.arange(len(states))
        for state, name, y in zip(states, names, heights, strict=True):
            _box(figure, middle, y, tall, name, state, transitions)
        for first, last, events in moves:
            _arrow(figure, middle, heights[first], heights[last], tall, bow * lanes.get((first, last), 0), events)
    return panel


def _lanes(spans: list[tuple[int, int]]) -> dict[tuple[int, int], int]:
    """For each span, the nearest lane that no overlapping one has: 1 and 2 to the right, -1 and -2 to the left."""
    lanes: dict[tuple[int, int], int] = {}
    for first, last in sorted(spans, key=lambda span: span[1] - span[0]):
        taken = {lane for (begin, end), lane in lanes.items() if begin < last and first < end}
        choices = (side * distance for distance in range(1, len(spans) + 1) for side in (1, -1))
        lanes[first, last] = next(lane for lane in choices if lane not in taken)
    return lanes


def _box(figure: Figure, x: float, y: float, tall: float, name: str, state: str, transitions: pd.DataFrame) -> None:
    leaving = transitions[transitions["from"] == state]
    if len(leaving):
        n = leaving["n"].iloc[0]
        detail = f"{count(n)} seen"
    else:
        detail = f"{count(transitions.loc[transitions['to'] == state, 'events'].sum())} arrived"
    fill, edge = ("#E8F2F9", BLUE) if len(leaving) else ("#F4F6F8", GREY)
    inches = figure.dpi_scale_trans
    corner = x - BOX_WIDTH / 2, y - tall / 2
    figure.add_artist(Rectangle(corner, BOX_WIDTH, tall, transform=inches, facecolor=fill, edgecolor=edge, lw=0.8))
    for text, rise, weight in ((name, 0.1, "bold"), (detail, 0.14 - tall / 2, "normal")):
        figure.text(x, y + rise, text, transform=inches, ha="center", va="center", color=INK, weight=weight, size=8)


def _arrow(figure: Figure, x: float, top: float, bottom: float, tall: float, bow: float, events: int) -> None:
    inches = figure.dpi_scale_trans
    style: dict = {"arrowstyle": "-|>", "mutation_scale": 9, "color": GREY, "linewidth": 1, "shrinkA": 0, "shrinkB": 0}
    if bow:
        x += np.sign(bow) * BOX_WIDTH / 2
        ends = (x, top - 0.08), (x, bottom + 0.08)
        # The middle of such an arc lies off its chord by half the chord times `rad`.
        bend = -2 * bow / (ends[0][1] - ends[1][1])
    else:
        ends = ((x, top - tall / 2), (x, bottom + tall / 2))
        bend = 0
    figure.add_artist(FancyArrowPatch(*ends, transform=inches, connectionstyle=f"arc3,rad={bend}", **style))
    backing = {"facecolor": "white", "edgecolor": "none", "pad": 1}
    place = x + bow, (top + bottom) / 2 + 0.03
    figure.text(*place, count(events), transform=inches, ha="center", va="center", color=INK, size=8, bbox=backing)
