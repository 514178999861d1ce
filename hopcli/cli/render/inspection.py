"""Render the report of `inspect` in the terminal."""

from collections.abc import Sequence

import numpy as np

from hopcli.api.model import Model
from hopcli.cli.render import bitmaps, charts, terminal
from hopcli.cli.render.model import render_model_summary, render_stability
from hopcli.cli.render.terminal import (
    BOLD,
    Block,
    Cell,
    format_number,
    format_percent,
    render_table,
    render_text,
)
from hopcli.core.records import Record
from hopcli.core.text import format_count

MAX_LISTED_PATTERNS = 40
MAX_LISTED_ATTRACTORS = 1_024
MAX_LARGE_COLUMNS = 7  # A wider attractor is drawn compactly.


def show_inspection(model: Model, report: Record) -> None:
    """Print `report`, the result of `inspect_model(model)`, and a heat map of the weights."""
    weights = model.network.weights
    properties = f"{format_count(model.network.size, 'neuron')}, load {report.load:.3g}"
    if weights:
        symmetry = "symmetric" if report.symmetric else "asymmetric"
        diagonal = "self-feedback" if weights.diagonal.any() else "zero diagonal"
        properties += f", {symmetry} weights, {diagonal}"
    tables = []
    if report.patterns:
        tables.append(_render_pattern_table(report.patterns))
    if report.closest:
        rows = [[" and ".join(pair.labels), str(pair.distance)] for pair in report.closest]
        tables.append(render_table(["closest pairs", "Hamming distance"], rows, "<>"))

    blocks = [
        [render_text(model.name, BOLD), *render_model_summary(model), render_text(properties)],
        terminal.wrap_blocks(tables),
    ]
    if weights:
        blocks.append(charts.render_heat_map(weights.matrix))
    if "attractors" in report:
        blocks += [[render_text(_summarize_attractors(report), BOLD)], _render_attractors(report)]
    terminal.print_blocks(*blocks)


def _render_pattern_table(patterns: Sequence[Record]) -> Block:
    """Render the stability and margin of the first `patterns`, and their radii if measured."""
    rows: list[list[Cell]] = [
        [
            pattern.label,
            render_stability(pattern.stable),
            "-" if pattern.margin is None else f"{round(pattern.margin, 9):.4g}",
            str(pattern.get("radius", "")),
        ]
        for pattern in patterns[:MAX_LISTED_PATTERNS]
    ]
    header = ["pattern", "", "margin", "radius" if "radius" in patterns[0] else ""]
    return render_table(header, rows, "<<>>") + terminal.render_omitted_count(
        len(patterns) - len(rows)
    )


def _summarize_attractors(report: Record) -> str:
    """State how many attractors `report` has, and how they were found."""
    attractors = format_count(len(report.attractors), "attractor")
    if report.exhaustive:
        initial_states = f"all {report.starts:,} states"
    else:
        initial_states = f"{report.starts:,} random states"
    summary = f"{attractors} from {initial_states}, {report.update} update"
    if report.unsettled:
        summary += f"; {report.unsettled:,} did not converge"
    return summary


def _render_attractors(report: Record) -> Block:
    """Render the first attractors of `report`: short vectors as a table, and others as bitmaps."""
    attractors = report.attractors
    if attractors and bitmaps.is_vector(np.array(attractors[0].state)):
        shown_attractors = attractors[:MAX_LISTED_ATTRACTORS]
        rows = [
            [
                bitmaps.format_vector(np.array(attractor.state)),
                _describe_attractor(attractor),
                format_number(attractor.energy),
                f"{attractor.basin:,}",
                format_percent(attractor.basin / report.starts),
            ]
            for attractor in shown_attractors
        ]
        body = render_table(["state", "kind", "energy", "basin", "fraction"], rows, "<<>>>")
    else:
        shown_attractors = attractors[: bitmaps.MAX_GALLERY_PATTERNS]
        body = terminal.wrap_blocks(
            _render_attractor_panel(attractor, report.starts) for attractor in shown_attractors
        )
    omitted_count = len(attractors) - len(shown_attractors)
    return body + terminal.render_omitted_count(omitted_count, "--json lists them all")


def _render_attractor_panel(attractor: Record, initial_state_count: int) -> Block:
    """Render the bitmap of `attractor`, its energy, and its basin out of `initial_state_count`."""
    state = np.array(attractor.state)
    return bitmaps.render_panel(
        _describe_attractor(attractor),
        bitmaps.render_bitmap(state, large=state.shape[1] <= MAX_LARGE_COLUMNS),
        f"E {attractor.energy:.5g}",
        f"{attractor.basin:,} ({format_percent(attractor.basin / initial_state_count)})",
    )


def _describe_attractor(attractor: Record) -> str:
    """Return the kind of `attractor`, with its period or label if it has one."""
    if attractor.kind == "cycle":
        return f"cycle of {attractor.period}"
    return attractor.kind if attractor.label is None else f"{attractor.kind} {attractor.label}"
