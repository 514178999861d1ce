"""Draw each kind of chart.

Every function returns the main axes. Its `ax` is an Axes, a Figure or None; see `create_panels`.
"""

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

import numpy as np
lazy from matplotlib.axes import Axes

from hopcli.charts.canvas import (
    COLORS,
    add_legend,
    create_panels,
    escape_label,
    iter_line_styles,
    set_panel_title,
)
from hopcli.core.arrays import Array
from hopcli.core.records import Record

type Curve = tuple[Sequence[float] | Array, Sequence[float] | Array]  # x and y values

CORRUPTION_AXIS_LABELS = frozendict(
    noise="probability that a pixel is flipped",
    flips="pixels flipped",
    erase="probability that a foreground pixel is erased",
    occlude="fraction of the bitmap occluded",
    fill="fraction of the bitmap filled",
    rotate="maximum rotation, in degrees",
    scale="maximum change of scale",
    mask="fraction of the bitmap unknown",
    shift="maximum shift, in pixels",
)
CAPACITY_AXIS_LABELS = frozendict(
    stable_share="stable patterns (%)",
    one_step_error="one-step error (% of neurons)",
    rate="recalled probes (%)",
    overlap="mean final overlap",
)
MAX_LABELED_CURVES = 12
MAX_COLUMNS = 3
MAX_VECTOR_POINTS = 5_000  # a scatter plot with more points is rasterized
DENSE_CURVE_LENGTH = 60  # a curve with this many points has no markers


def plot_sweep(ax: Any, rows: Sequence[Record], is_scored_by_label: bool = False) -> Axes:
    """Plot the recall rate against the corruption level, for each rule and update in `rows`."""
    (axes,) = create_panels(ax, 7.2, 4.2)
    groups = groupby(rows, lambda row: (row.rule, row.update))
    for ((rule, update), group), style in zip(groups, iter_line_styles(), strict=False):
        curve_rows = sorted(group, key=lambda row: row.level)
        levels, rates, lows, highs = np.transpose(
            [(row.level, 100 * row.rate, 100 * row.low, 100 * row.high) for row in curve_rows]
        )
        linestyle = ":" if curve_rows[0].baseline else "-"
        input_stage_suffix = " with input stage" if curve_rows[0].input_stage else ""
        label = escape_label(f"{rule} ({update}){input_stage_suffix}")
        axes.plot(levels, rates, linestyle=linestyle, label=label, **style)
        # The interval of a single point has no area, so only its outline is visible.
        linewidth = 1 if len(curve_rows) == 1 else 0
        axes.fill_between(levels, lows, highs, color=style["color"], alpha=0.2, linewidth=linewidth)

    ceiling = sorted({(row.level, 100 * row.ceiling) for row in rows if row.ceiling is not None})
    if ceiling:
        curve = zip(*ceiling, strict=True)
        axes.plot(*curve, "k--", marker="_", linewidth=1, label=" best possible decoder")
    first = rows[0]
    ylabel = "correct labels (%)" if is_scored_by_label else "exact recall (%)"
    axes.set(xlabel=CORRUPTION_AXIS_LABELS[first.damage], ylabel=ylabel, ylim=(-2, 102))
    fixed_levels = "".join(f"; also {kind} {level:g}" for kind, level in first.fixed.items())
    set_panel_title(axes, f"{first.trials:,} trials per point, with 95% intervals{fixed_levels}")
    add_legend(axes, outside=axes is not ax)
    return axes


def plot_capacity(
    ax: Any, rows: Sequence[Record], keys: Sequence[str], critical_load: float, theory: Curve
) -> Axes:
    """Plot each of the `keys` of `rows` against the load, and mark the `critical_load`.

    The last key gets the main panel, and is the only one plotted if `ax` is an Axes. `theory` is
    the theoretical one-step error of the Hebb rule.
    """
    panels = create_panels(ax, 2 + 3 * max(len(keys), 1.4), 3.8, len(keys))
    has_several_temperatures = len({row.temperature for row in rows}) > 1
    curves: dict[str, list[Record]] = {}
    for row in sorted(rows, key=lambda row: row.load):
        name = f"{row.rule}, T = {row.temperature:g}" if has_several_temperatures else row.rule
        curves.setdefault(name, []).append(row)

    for axes, key in zip(panels, keys[-len(panels) :], strict=True):
        scale = 1 if key == "overlap" else 100
        for (name, curve_rows), style in zip(curves.items(), iter_line_styles(), strict=False):
            loads = [row.load for row in curve_rows]
            values = [row[key] * scale for row in curve_rows]
            axes.plot(loads, values, label=escape_label(name), **style)
        if key == "one_step_error":
            percentages = 100 * np.array(theory[1])
            axes.plot(theory[0], percentages, "k--", linewidth=1, label=" Hebb, theory")
        label = f" load {critical_load}"
        axes.axvline(critical_load, color="k", linestyle=":", linewidth=1, label=label)
        axes.set(xlabel=f"load P/N, with N = {rows[0].neurons}", ylabel=CAPACITY_AXIS_LABELS[key])
        axes.locator_params("x", nbins=6)
    add_legend(panels[len(panels) // 2])
    return panels[-1]


def plot_phase_diagram(ax: Any, rows: Sequence[Record], theories: Mapping[str, Curve]) -> Axes:
    """Plot the overlap in `rows` by load and temperature, in a panel for each rule.

    `theories` maps a rule to its theoretical retrieval boundary, if one is known.
    """
    rules = list(dict.fromkeys(row.rule for row in rows))
    column_count = min(len(rules), MAX_COLUMNS)
    panels = create_panels(ax, 1.4 + 4.6 * column_count, 4.2, column_count, len(rules))
    loads = sorted({row.load for row in rows})
    temperatures = sorted({row.temperature for row in rows})
    mean_overlaps = {(row.rule, row.load, row.temperature): row.overlap for row in rows}
    for axes, rule in zip(panels, rules, strict=False):
        grid = [
            [mean_overlaps[rule, load, temperature] for load in loads]
            for temperature in temperatures
        ]
        mesh = axes.pcolormesh(loads, temperatures, grid, vmin=0, vmax=1, cmap="Blues")
        axes.set(xlim=np.clip(axes.get_xlim(), 0, None), ylim=np.clip(axes.get_ylim(), 0, None))
        if rule in theories:
            label = "theoretical retrieval boundary"
            axes.plot(*theories[rule], color=COLORS[1], linewidth=2, label=label)
            axes.legend(fontsize="small", loc="upper right")
        axes.set(xlabel=f"load P/N, with N = {rows[0].neurons}", ylabel="temperature")
        set_panel_title(axes, escape_label(rule))
        axes.grid(False)
    axes.figure.colorbar(mesh, ax=panels, label=CAPACITY_AXIS_LABELS["overlap"])
    return panels[0]


def plot_overlap_by_temperature(ax: Any, rows: Sequence[Record]) -> Axes:
    """Plot the overlap against the temperature for each rule in `rows`, which share one load."""
    (axes,) = create_panels(ax, 6.2, 3.8)
    groups = groupby(rows, lambda row: row.rule)
    for (rule, group), style in zip(groups, iter_line_styles(), strict=False):
        points = sorted((row.temperature, row.overlap) for row in group)
        axes.plot(*zip(*points, strict=True), label=escape_label(rule), **style)
    axes.set(
        xlabel=f"temperature, at load {rows[0].load:.3g}", ylabel=CAPACITY_AXIS_LABELS["overlap"]
    )
    add_legend(axes)
    return axes


def plot_energies(ax: Any, curves: Sequence[tuple[str, Array]], stored_energies: Array) -> Axes:
    """Plot the (name, energy per step) `curves`, with lines at the (P,) `stored_energies`."""
    (axes,) = create_panels(ax, 7.2, 4.2)
    for (name, values), style in zip(curves, iter_line_styles(), strict=False):
        _plot_against_steps(axes, values, name, style)
    for index, energy in enumerate(stored_energies):
        label = " stored patterns" if index == 0 else ""
        axes.axhline(energy, color="k", alpha=0.35, linestyle=":", linewidth=0.8, label=label)
    axes.set(ylabel="energy")
    if len(curves) <= MAX_LABELED_CURVES:
        add_legend(axes)
    return axes


def plot_overlaps(ax: Any, probes: Sequence[tuple[str, Mapping[str, Array]]]) -> Axes:
    """Plot the overlaps per step, in a panel for each of the (source, curves) `probes`.

    The curves are keyed by label, nearest first. If `ax` is an Axes, it gets the first probe only.
    """
    column_count = min(len(probes), MAX_COLUMNS)
    panels = create_panels(ax, 2 + 4.4 * column_count, 3.8, column_count, len(probes))
    for axes, (source, curves) in zip(panels, probes, strict=False):
        styles = iter_line_styles()
        for index, (label, values) in enumerate(curves.items()):
            if index < MAX_LABELED_CURVES:
                style = next(styles)
                style["linewidth"] = 2.5 if index == 0 else 1
                style["linestyle"] = "-" if index < len(COLORS) else "--"
                _plot_against_steps(axes, values, label, style)
            else:
                axes.plot(values, color="0.8", linewidth=0.6, zorder=1)
        axes.set(ylabel="overlap ξ·s / N")
        set_panel_title(axes, escape_label(source))
        add_legend(axes, outside=axes is not ax)
    return panels[0]


def plot_state_energies(ax: Any, values: Array, is_stable: Array) -> Axes:
    """Plot the (B,) energy `values` by state index, colored by the (B,) `is_stable`."""
    (axes,) = create_panels(ax, 7.2, 4.2)
    groups = ("unstable", ~is_stable, COLORS[-1]), ("stable", is_stable, COLORS[1])
    for label, mask, color in groups:
        axes.plot(
            np.flatnonzero(mask),
            values[mask],
            "o",
            markersize=4,
            color=color,
            label=label,
            rasterized=len(values) > MAX_VECTOR_POINTS,
        )
    axes.set(xlabel="state index, from 0", ylabel="energy")
    add_legend(axes, outside=axes is not ax)
    return axes


def plot_weights(ax: Any, matrix: Array) -> Axes:
    """Plot the (N, N) weight `matrix` as a heat map, with neurons numbered from 1."""
    (axes,) = create_panels(ax, 6, 5)
    limit = float(np.abs(matrix).max()) or 1
    edge = len(matrix) + 0.5
    extent = (0.5, edge, edge, 0.5)
    image = axes.imshow(matrix, cmap="RdBu_r", vmin=-limit, vmax=limit, extent=extent)
    axes.set(xlabel="from neuron", ylabel="into neuron")
    axes.grid(False)
    axes.figure.colorbar(image, ax=axes, label="weight")
    return axes


def plot_tour(ax: Any, result: Record) -> Axes:
    """Plot the cities of a `tsp` `result`, and its tour if it has a valid one."""
    (axes,) = create_panels(ax, 5.5, 5.5)
    coordinates = result.coordinates
    if result.tour:
        axes.plot(*coordinates[[*result.tour, 0]].T, color=COLORS[0])
    axes.plot(*coordinates.T, "o", color=COLORS[1])
    for name, point in zip(result.names, coordinates, strict=True):
        label = escape_label(name)
        axes.annotate(label, point, xytext=(4, 4), textcoords="offset points", size="small")
    axes.set(title=result.describe_length(), aspect="equal")
    return axes


def _plot_against_steps(axes: Axes, values: Array, name: str, style: dict[str, Any]) -> None:
    """Plot one of `values` per step, as the curve `name`, on an integer x-axis."""
    style = style | {"markersize": 3 if len(values) < DENSE_CURVE_LENGTH else 0}
    axes.plot(values, label=escape_label(name), **style)
    axes.set(xlabel="step")
    axes.xaxis.get_major_locator().set_params(integer=True, min_n_ticks=1)  # type: ignore[call-arg]
