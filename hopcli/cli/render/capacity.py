"""Render the result of `capacity` in the terminal."""

from collections.abc import Sequence
from itertools import groupby

from hopcli.cli.render import charts, terminal
from hopcli.cli.render.terminal import (
    BOLD,
    DIM,
    SUCCESS,
    Block,
    Cell,
    format_percent,
    render_table,
    render_text,
)
from hopcli.core.records import Record

NUMERIC_COLUMNS_WIDTH = 60
MIN_BAR_WIDTH = 4
MAX_BAR_WIDTH = 20
HIGH_OVERLAP = 0.8  # The phase diagram highlights overlaps of at least this value.
LOW_OVERLAP = 0.4  # It dims overlaps below this value.


def show_capacity(rows: Sequence[Record], footer: str) -> None:
    """Print a table of `rows` for each rule, or a phase diagram if they have temperatures."""
    has_temperature = any(row.temperature for row in rows)
    blocks = []
    for rule, group in groupby(rows, lambda row: row.rule):
        title = f"{rule}, {rows[0].neurons} neurons"
        if has_temperature:
            title += ": mean final overlap at each temperature and load"
            body = _render_phase_diagram(list(group))
        else:
            body = _render_load_table(list(group))
        blocks.append([render_text(title, BOLD), *body])
    terminal.print_blocks(*blocks, [render_text(footer, DIM)])


def _render_load_table(rows: Sequence[Record]) -> Block:
    """Render the stability, one-step error and recall rate of `rows`, one per load."""
    bar_width = max(min(terminal.get_width() - NUMERIC_COLUMNS_WIDTH, MAX_BAR_WIDTH), MIN_BAR_WIDTH)
    header = ["stored", "load", "stable", "one-step error", "theory", "recall", ""]
    table_rows: list[list[Cell]] = [
        [
            str(row.stored),
            f"{row.load:.3f}",
            format_percent(row.stable_share),
            f"{row.one_step_error:.4f}",
            "-" if row.theory is None else f"{row.theory:.4f}",
            format_percent(row.rate),
            charts.render_bar(row.rate, bar_width),
        ]
        for row in rows
    ]
    return render_table(header, table_rows, ">>>>>><")


def _render_phase_diagram(rows: Sequence[Record]) -> Block:
    """Render the overlaps of `rows`, with the load rising rightward and the temperature upward."""
    loads = sorted({row.load for row in rows})
    temperatures = sorted({row.temperature for row in rows}, reverse=True)
    overlaps = {(row.load, row.temperature): row.overlap for row in rows}
    header = ["T", *(f"{load:.3g}" for load in loads)]
    table_rows = [
        [f"{temperature:g}", *(_render_overlap(overlaps[load, temperature]) for load in loads)]
        for temperature in temperatures
    ]
    return render_table(header, table_rows, ">" * len(header))


def _render_overlap(overlap: float) -> Cell:
    text = f"{round(overlap, 2):z.2f}"
    if overlap >= HIGH_OVERLAP:
        return render_text(text, SUCCESS)
    return render_text(text, "" if overlap >= LOW_OVERLAP else DIM)
