"""Test the reprs, HTML, tables and charts of results."""

from html.parser import HTMLParser

import matplotlib
import numpy as np
import pandas as pd
import pytest
from images import render_text
from matplotlib import pyplot as plt
from matplotlib.axes import Axes

import hopcli

matplotlib.use("agg")
UNSAFE_LABEL = "<script>$x^$\x1b&"
PATTERNS = hopcli.Patterns.from_array(
    hopcli.read("builtin:digits", select=[1, 4, 6]), [UNSAFE_LABEL, "_b", "c"]
)
MODEL = hopcli.store(PATTERNS, rule="projection")
NOISY = hopcli.corrupt(PATTERNS, 0.2, seed=0, count=200)


def compute_custom_weights(patterns):
    return patterns.T @ patterns


compute_custom_weights.__name__ = UNSAFE_LABEL
RESULT_FACTORIES = {
    "patterns": lambda: NOISY,
    "model": lambda: MODEL,
    "recall": lambda: MODEL.recall(NOISY[:2]),
    "recalls": lambda: hopcli.recall(NOISY[::50], model=MODEL),
    "trajectory": lambda: MODEL.recall(NOISY[0], trajectory=True).trajectory(),
    "attractors": lambda: MODEL.attractors(50),
    "sweep": lambda: hopcli.sweep(PATTERNS, rule=[compute_custom_weights, "hebb"], trials=9),
    "capacity": lambda: hopcli.capacity(30, [2, 5], compute_custom_weights, trials=9),
    "phases": lambda: hopcli.capacity(
        30, [2, 5], [compute_custom_weights, "hebb"], temperature=[0, 1], max_steps=3
    ),
    "cooling": lambda: hopcli.capacity(
        30, 1, compute_custom_weights, temperature=[0, 1], max_steps=3
    ),
    "evaluation": lambda: hopcli.evaluate(hopcli.corrupt(PATTERNS, 0.45, 0, count=9), model=MODEL),
    "tour": lambda: hopcli.tsp([[0, 0], [3, 0], [0, 4]], 16),
    "ocr": lambda: hopcli.ocr(render_text("1.5"), render_text("x")),
}
TABULAR_RESULTS = [
    "recall",
    "recalls",
    "attractors",
    "sweep",
    "capacity",
    "phases",
    "evaluation",
    "tour",
    "ocr",
]
PLOTTABLE_RESULTS = ["model", "recall", "recalls", "sweep", "capacity", "phases", "cooling", "tour"]


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.mark.parametrize("name", RESULT_FACTORIES)
def test_repr_and_html_are_short_and_escape_labels(name):
    result = RESULT_FACTORIES[name]()
    html = result._repr_html_()
    tags = set()
    texts = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, _: tags.add(tag)
    parser.handle_data = texts.append
    parser.feed(html)
    assert len(repr(result)) < 200
    assert len(html) < 40_000
    assert tags & {"img", "table"}
    assert "script" not in tags
    assert not any(text.count("$") > 1 or "\x1b" in text for text in texts)
    assert ("<script>" in "".join(texts)) == (name not in ("trajectory", "tour", "ocr"))


@pytest.mark.parametrize("name", TABULAR_RESULTS)
def test_rows_convert_to_dataframe(name):
    rows = RESULT_FACTORIES[name]().rows
    assert pd.DataFrame(rows).shape == (len(rows), len(rows[0]))


@pytest.mark.parametrize("name", PLOTTABLE_RESULTS)
def test_plot_creates_axes_or_uses_ax_argument(name):
    result = RESULT_FACTORIES[name]()
    created_axes = result.plot()
    assert isinstance(created_axes, Axes)
    assert created_axes.has_data()
    created_axes.figure.canvas.draw()
    _, (left, right) = plt.subplots(1, 2)
    assert result.plot(ax=right) is right
    assert (left.has_data(), right.has_data()) == (False, True)


def test_plotted_curves_match_result_values():
    table = RESULT_FACTORIES["capacity"]()
    plotted_overlaps = table.plot(y="overlap").lines[0].get_ydata().tolist()
    assert plotted_overlaps == [row.overlap for row in table.rows]

    result = MODEL.recall(NOISY[:2])
    assert result.plot(y="energy").lines[1].get_ydata()[-1] == pytest.approx(result.energies[1])
    final_overlaps = [line.get_ydata()[-1] for line in result.plot(probe=1).lines]
    assert np.allclose(final_overlaps, sorted(result.overlaps[1], reverse=True))
