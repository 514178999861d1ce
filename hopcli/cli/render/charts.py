"""Render small charts as characters."""

from collections.abc import Mapping

import numpy as np

from hopcli.cli.render import terminal
from hopcli.cli.render.terminal import (
    ACCENT,
    BOLD,
    DIM,
    FAILURE,
    Block,
    Line,
    format_number,
    join_horizontally,
    render_text,
    select_glyphs,
    truncate_start,
)
from hopcli.core.arrays import Array

CURVE_HEIGHT = 5
MIN_CURVE_WIDTH = 8
MAX_COLUMNS_PER_STEP = 4
LEVELS_PER_CHARACTER = 8  # Block characters have heights in eighths.

SPARKLINE_WIDTH = 8
SPARKLINE_LABEL_WIDTH = 6
MAX_SPARKLINES = 2 * CURVE_HEIGHT  # They form two columns beside a curve.

MAX_HEAT_MAP_SIDE = 25
HEAT_MAP_THRESHOLDS = (-0.5, -0.125, 0.125, 0.5)  # Relative to the largest magnitude.


def render_bar(
    fraction: float, bar_width: int, style: str = ACCENT, tick: float | None = None
) -> Line:
    """Render a bar that fills `fraction` of `bar_width` columns.

    The fraction `tick` is marked if it lies beyond the filled part.
    """
    filled_width = round(fraction * bar_width)
    remainder = [select_glyphs("·", ".")] * (bar_width - filled_width)
    if tick is not None and (tick_column := round(tick * bar_width)) > filled_width:
        remainder[tick_column - filled_width - 1] = "|"
    return render_text(select_glyphs("█", "#") * filled_width, style) + render_text(
        "".join(remainder), DIM
    )


def render_curve(values: Array, axis_title: str, max_width: int = 66) -> Block:
    """Render `values`, one per step, as a column chart at most `max_width` wide plus its axis."""
    maximum = float(values.max())
    minimum = float(values.min())
    axis_labels = [
        format_number(maximum),
        axis_title,
        *[""] * (CURVE_HEIGHT - 3),
        format_number(minimum),
    ]
    axis_width = max(map(len, axis_labels))
    available_width = max(min(terminal.get_width() - axis_width - 2, max_width), MIN_CURVE_WIDTH)
    columns_per_step = min(available_width // len(values), MAX_COLUMNS_PER_STEP)
    column_count = columns_per_step * len(values) if columns_per_step else available_width

    normalized = (_resample_values(values, column_count) - minimum) / ((maximum - minimum) or 1)
    heights = 1 + np.rint(normalized * (LEVELS_PER_CHARACTER * CURVE_HEIGHT - 1)).astype(int)
    glyphs = select_glyphs(" ▁▂▃▄▅▆▇█", " ...:::##")
    chart = []
    for row in reversed(range(CURVE_HEIGHT)):
        levels = (heights - LEVELS_PER_CHARACTER * row).clip(0, LEVELS_PER_CHARACTER)
        chart.append(render_text("".join(glyphs[level] for level in levels).rstrip(), ACCENT))
    first_step = "step 0"
    last_step = str(len(values) - 1).rjust(max(column_count - len(first_step), 3))
    chart.append(render_text(first_step + last_step, DIM))
    axis = [render_text(label.rjust(axis_width), DIM) for label in axis_labels]
    return join_horizontally([axis, chart], gap=1)


def render_overlap_sparklines(overlaps_by_label: Mapping[str, Array]) -> Block:
    """Render each label's overlaps, from −1 to 1, as a sparkline followed by the final value.

    `overlaps_by_label` starts with the nearest label, which is highlighted.
    """
    glyphs = select_glyphs("▁▂▃▄▅▆▇█", "__..--=#")
    shown_items = list(overlaps_by_label.items())[:MAX_SPARKLINES]
    label_width = max(len(truncate_start(label, SPARKLINE_LABEL_WIDTH)) for label, _ in shown_items)
    lines = []
    for rank, (label, values) in enumerate(shown_items):
        text_style, sparkline_style = (BOLD, ACCENT) if rank == 0 else ("", DIM)
        samples = _resample_values(values, SPARKLINE_WIDTH)
        levels = np.clip(len(glyphs) / 2 * (1 + samples), 0, len(glyphs) - 1).astype(int)
        lines.append(
            render_text(
                truncate_start(label, SPARKLINE_LABEL_WIDTH).rjust(label_width) + " ", text_style
            )
            + render_text("".join(glyphs[level] for level in levels), sparkline_style)
            + render_text(f" {round(values[-1], 2):z5.2f}", text_style)
        )
    caption = "overlaps"
    if len(overlaps_by_label) > len(shown_items):
        caption += f": the nearest {len(shown_items)}"
    columns = [lines[:CURVE_HEIGHT], lines[CURVE_HEIGHT:]]
    return [*join_horizontally(columns, gap=2), render_text(caption, DIM)]


def render_heat_map(weights: Array) -> Block:
    """Render the (N, N) `weights`, averaged over blocks of neurons if N is large.

    Filled cells are excitatory, and dashes are inhibitory.
    """
    neuron_count = len(weights)
    side = min(neuron_count, max(min(terminal.get_width() // 2, MAX_HEAT_MAP_SIDE), 1))
    block_starts = np.linspace(0, neuron_count, side, endpoint=False).astype(int)
    block_sizes = np.diff(block_starts, append=neuron_count)
    block_sums = np.add.reduceat(np.add.reduceat(weights, block_starts), block_starts, axis=1)
    block_means = block_sums / np.outer(block_sizes, block_sizes)
    peak = float(np.abs(block_means).max()) or 1
    levels = np.digitize(block_means / peak, HEAT_MAP_THRESHOLDS)

    minimum_glyph = "=="
    maximum_glyph = select_glyphs("██", "##")
    level_cells = [
        render_text(minimum_glyph, FAILURE),
        render_text("--", FAILURE),
        render_text(select_glyphs("· ", ". "), DIM),
        render_text(select_glyphs("▒▒", "++"), ACCENT),
        render_text(maximum_glyph, ACCENT),
    ]
    title = "weights" if side == neuron_count else f"weights, averaged down to {side}x{side}"
    legend = f"{minimum_glyph} {-peak:.3g} to {maximum_glyph} {peak:.3g}"
    rows = [[segment for level in row for segment in level_cells[level]] for row in levels]
    return [render_text(f"{title}: {legend}", DIM), *rows]


def _resample_values(values: Array, count: int) -> Array:
    """Return `count` evenly spaced samples of `values`, the last of which is the final value."""
    samples = values[np.linspace(0, len(values), count, endpoint=False).astype(int)]
    samples[-1] = values[-1]
    return samples
