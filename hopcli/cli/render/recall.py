"""Render the results of `hopcli recall` in the terminal."""

from itertools import chain

import numpy as np

from hopcli.api.batch_result import BatchResult
from hopcli.api.result import RecallResult
from hopcli.cli.render import bitmaps, charts, terminal
from hopcli.cli.render.bitmaps import render_bitmap, render_panel
from hopcli.cli.render.model import format_rule_name
from hopcli.cli.render.terminal import (
    BOLD,
    DIM,
    FAILURE,
    SUCCESS,
    WARNING,
    Block,
    Line,
    format_number,
    render_table,
    render_text,
    truncate_start,
    wrap_blocks,
)
from hopcli.core.records import NO_ANSWER
from hopcli.core.text import format_confidence, format_count
from hopcli.formats.sources import BUILTIN_PREFIX
lazy from hopcli.api.trajectory import Trajectory

MAX_DRAWN_PROBES = 3  # with more, a table replaces the bitmaps
MAX_LISTED_STEPS = 40
MIN_HINT_CORRELATION = 0.7  # of a probe's negative, for the hint about --ink
RESULT_COLUMNS_WIDTH = 60  # of all the table's columns except the input's
MIN_SOURCE_WIDTH = 16
MIN_FRAME_WIDTH = 10  # of a trajectory frame, for its caption
ENERGY_AXIS_WIDTH = 12
MIN_CURVE_WIDTH = 24
MAX_CURVE_WIDTH = 66
GAP = 2  # columns between frames or charts

CORRUPTION_DESCRIPTIONS = frozendict[str | None, str](
    noise="asymmetric noise",
    erase="erased foreground",
    occlude="occluded block",
    fill="filled block",
    mask="masked pixels",
)
# For each key of a deformation: its neutral value, the least change that is worth naming, and the
# descriptions of a lower and of a higher value.
DEFORMATION_DESCRIPTIONS = frozendict(
    width=(1, 0.1, "{:.0%} narrower", "{:.0%} wider"),
    height=(1, 0.1, "{:.0%} shorter", "{:.0%} taller"),
    rotation=(0, 5, "rotated {:.0f} degrees clockwise", "rotated {:.0f} degrees counterclockwise"),
    slant=(0, 6, "slanted {:.0f} degrees left", "slanted {:.0f} degrees right"),
    stroke=(1, 0.2, "thinner strokes", "thicker strokes"),
)
DOUBT_DESCRIPTIONS = frozendict[str | None, str](
    {
        "ambiguous": "ambiguous: another label may be correct",
        "no-match": "no match: the input resembles no stored pattern",
    }
)


def show_recall(result: RecallResult, show_trajectories: bool) -> None:
    """Print the bitmaps and the outcome of each probe of `result`, or a table of many probes."""
    blocks = [render_headers(result)]
    if len(result) > MAX_DRAWN_PROBES and not show_trajectories:
        summary = terminal.render_counts("input", (row.doubt or row.outcome for row in result.rows))
        terminal.print_blocks(*blocks, _render_table(result), [summary])
        return
    for batch, index in result.probe_locations:
        title = render_text(batch.probes.sources[index], BOLD)
        if len(result.batches) > 1:
            title += render_text(f"  {batch.model.name}", DIM)
        panels = _render_panels(batch, index)
        outcome = render_outcome(batch, index)
        step_blocks = []
        if show_trajectories:
            step_blocks = render_trajectory(Trajectory.from_batch(batch, index))
            header_height = 3  # the header, a blank line and the title
            block_heights = (len(block) + 1 for block in (panels, *step_blocks, outcome))
            _, screen_height = terminal.get_screen_size()
            if header_height + sum(block_heights) > screen_height:
                panels = step_blocks.pop(0)  # the frames include the input and the result
        blocks += [[title, *panels], *step_blocks, outcome]
    terminal.print_blocks(*blocks)


def render_headers(result: RecallResult) -> Block:
    """Return a line for each model in `result`, with its rule and the dynamics that ran."""
    lines = []
    for batch in result.batches:
        dynamics = batch.run.dynamics
        details = [
            format_rule_name(batch.model.rule),
            f"{dynamics.update} update",
            f"ties {dynamics.ties}",
        ]
        if dynamics.temperature:
            temperature = f"T = {dynamics.temperature:g}"
            details.append(f"annealed from {temperature}" if dynamics.anneal else temperature)
        if dynamics.raw:
            details.append("raw")
        if dynamics.clamp:
            details.append("clamped")
        lines.append(render_text(f"{batch.model.name}: {', '.join(details)}", DIM))
    return lines


def render_outcome(batch: BatchResult, index: int) -> Block:
    """Describe the outcome of probe `index`, the input stage's estimate, and any doubt."""
    doubt = batch.doubts[index]
    return terminal.wrap_clauses(
        _render_convergence(batch, index)
        + render_text(f", energy {format_number(batch.energies[index])}"),
        render_text(_describe_final_state(batch, index)),
        render_text(_describe_input_stage(batch, index)),
        render_text(DOUBT_DESCRIPTIONS.get(doubt, ""), WARNING),
        render_text(_suggest_inversion(batch, index) if doubt else ""),
    )


def render_trajectory(trajectory: Trajectory) -> list[Block]:
    """Return the states of `trajectory`, as frames or a table of vectors, and then its charts."""
    chart_blocks = []
    if len(trajectory.patterns):
        chart_blocks.append(charts.render_overlap_sparklines(trajectory.compute_overlap_curves()))
    if len(trajectory.states) > 2:
        overlaps_width = max(map(terminal.measure_line, chain(*chart_blocks)), default=0)
        free_width = terminal.get_width() - ENERGY_AXIS_WIDTH - overlaps_width
        curve_width = min(max(free_width, MIN_CURVE_WIDTH), MAX_CURVE_WIDTH)
        energies = trajectory.energies[trajectory.start_index :]
        chart_blocks.insert(0, charts.render_curve(energies, "energy", curve_width))
    is_vector = bitmaps.is_vector(trajectory.states[0])
    states = _render_step_table(trajectory) if is_vector else _render_frames(trajectory)
    return [states, wrap_blocks(chart_blocks, gap=GAP)]


def _render_convergence(batch: BatchResult, index: int) -> Line:
    """Say how the run of probe `index` ended, and after how many steps."""
    nearest = batch.nearest[index]
    doubt = batch.doubts[index]
    steps = format_count(int(batch.steps[index]), "step")
    success_style = f"{BOLD} {WARNING if doubt else SUCCESS}"
    failure_style = f"{BOLD} {FAILURE}"
    match batch.outcomes[index]:
        case "recalled" if doubt == "no-match":
            name = '"no digit"' if nearest == NO_ANSWER else nearest
            return render_text(f"converged to {name}", success_style) + render_text(f" in {steps}")
        case "recalled":
            text = f"recalled {nearest} ({format_confidence(batch.confidences[index])})"
            return render_text(text, success_style) + render_text(f" after {steps}")
        case "spurious" if nearest is None:  # the model has no patterns to compare with
            return render_text("converged", BOLD) + render_text(f" in {steps}")
        case "spurious":
            return render_text("converged to a spurious state", failure_style) + render_text(
                f" in {steps}"
            )
        case "inverted":
            return render_text(f"converged to an inverted {nearest}", failure_style) + render_text(
                f" in {steps}"
            )
        case "cycle":
            period = batch.periods[index]
            return render_text("cycle", failure_style) + render_text(
                f" of period {period} after {steps}"
            )
        case _:
            return render_text("unsettled", failure_style) + render_text(
                f": no convergence in {steps}"
            )


def _describe_final_state(batch: BatchResult, index: int) -> str:
    """Name the label nearest to an unmatched final state, and count its unknown neurons."""
    details = []
    nearest = batch.nearest[index]
    if nearest is not None and batch.outcomes[index] not in ("recalled", "inverted"):
        details.append(f"nearest is {nearest}")
    unknown_count = int(np.count_nonzero(batch.final_states[index] == 0))
    if unknown_count and not batch.run.network.neuron.graded:
        details.append(f"with {format_count(unknown_count, 'neuron')} still unknown")
    return ", ".join(details)


def _describe_input_stage(batch: BatchResult, index: int) -> str:
    """Describe the shift and the corruption that the input stage compensated for."""
    details = []
    if deformation := batch.get_deformation(index):
        for key, (neutral, min_change, *templates) in DEFORMATION_DESCRIPTIONS.items():
            if abs(change := deformation[key] - neutral) >= min_change:
                details.append(templates[change > 0].format(abs(change)))
        return f"deformed input: {', '.join(details) or 'warped'}"
    down, right = batch.shifts[index].tolist()
    shifts = []
    if down:
        shifts.append(f"{abs(down)} {'down' if down > 0 else 'up'}")
    if right:
        shifts.append(f"{abs(right)} {'right' if right > 0 else 'left'}")
    if shifts:
        details.append(f"shifted {' and '.join(shifts)}")
    corruption_type = batch.corruption_types[index]
    is_symmetric_noise = corruption_type == "noise" and not batch.has_fractional_start(index)
    if corruption_type in CORRUPTION_DESCRIPTIONS and not is_symmetric_noise:
        details.append(CORRUPTION_DESCRIPTIONS[corruption_type])
    return ", ".join(details)


def _suggest_inversion(batch: BatchResult, index: int) -> str:
    """Return a hint if the negative of probe `index` is a good match, and the better one."""
    if batch.model.fitted:
        return ""
    probe = batch.probes.probes[index]
    correlation, inverted_correlation = batch.model.patterns.compute_best_correlation(
        np.array([probe, -probe])
    )
    if inverted_correlation > max(correlation, MIN_HINT_CORRELATION):
        return "the inverted input matches better; see --ink"
    return ""


def _render_step_table(trajectory: Trajectory) -> Block:
    """Return a row for each step of a small network, whose states are written as vectors."""
    rows = (
        [
            trajectory.format_step(index).removeprefix("step "),
            bitmaps.format_vector(trajectory.states[index]),
            str(trajectory.flips[index]),
            format_number(trajectory.energies[index]),
        ]
        for index in trajectory.sample_indices(MAX_LISTED_STEPS)
    )
    return render_table(["step", "state", "flips", "energy"], rows, "><>>")


def _render_frames(trajectory: Trajectory) -> Block:
    """Return as many evenly spaced states of `trajectory` as fit the terminal's width."""
    states = trajectory.states
    frame_width = max(states.shape[2], MIN_FRAME_WIDTH)
    frame_count = max((terminal.get_width() + GAP) // (frame_width + GAP), 2)
    indices = trajectory.sample_indices(frame_count)
    frames = [
        render_panel(
            trajectory.format_step(index),
            render_bitmap(states[index], large=False, previous=states[previous]),
            format_count(int(trajectory.flips[previous + 1 : index + 1].sum()), "flip"),
            f"E {trajectory.energies[index]:.5g}",
        )
        for previous, index in zip([0, *indices], indices, strict=False)
    ]
    return wrap_blocks(frames, gap=GAP)


def _render_panels(batch: BatchResult, index: int) -> Block:
    """Return probe `index`, its starting state if that differs, the result and the changes."""
    probe = batch.probes.pixels[index]
    final = batch.get_final_bitmap(index)
    if bitmaps.is_vector(probe) and bitmaps.is_vector(final):
        neuron = batch.run.network.neuron
        lines = []
        for name, state in (("input", probe), ("result", final)):
            is_unknown = None if neuron.graded else state == 0
            lines.append(
                render_text(
                    f"{name:8}{bitmaps.format_vector(neuron.to_outputs(state), is_unknown)}"
                )
            )
        return lines
    is_large = bitmaps.can_render_large(max(probe.shape[1], final.shape[1]), 3)
    panels = [
        render_panel("fitted" if batch.model.fitted else "input", render_bitmap(probe, is_large))
    ]
    if batch.is_preprocessed(index):
        start = batch.get_start_bitmap(index)
        name = batch.get_start_title(index)
        title = render_text(name, BOLD)  # a plain string would be clipped to a narrow bitmap
        panels.append(render_panel(title, render_bitmap(start.astype(float), is_large)))
    panels.append(render_panel("result", render_bitmap(final, is_large)))
    fits_changes = len(panels) < 3 or bitmaps.can_render_large(final.shape[1], 4)
    if fits_changes and probe.shape == final.shape and not batch.model.is_bidirectional:
        change_count = np.count_nonzero(np.sign(probe) != np.sign(final))
        panels.append(
            render_panel(f"{change_count} changed", bitmaps.render_changes(probe, final, is_large))
        )
    return wrap_blocks(panels)


def _render_table(result: RecallResult) -> Block:
    """Return a row for each probe of `result`."""
    header = ["input", "label", "confidence", "outcome", "steps", "energy", "doubt"]
    alignments = "<<><>><"
    has_several_models = len(result.batches) > 1
    if has_several_models:  # whose energies are on different scales
        header[5] = "model"
        alignments = "<<><><<"
    screen_width, _ = terminal.get_screen_size()
    source_width = max(screen_width - RESULT_COLUMNS_WIDTH, MIN_SOURCE_WIDTH)
    rows: list[list[str | Line]] = [
        [
            truncate_start(row.source, source_width),
            render_text(
                row.label or NO_ANSWER,
                FAILURE if row.label is None else WARNING if row.doubt else SUCCESS,
            ),
            format_confidence(row.confidence),
            row.outcome,
            str(row.steps),
            row.model.removeprefix(BUILTIN_PREFIX)
            if has_several_models
            else format_number(row.energy),
            row.doubt or "",
        ]
        for row in result.rows
    ]
    return render_table(header, rows, alignments)
