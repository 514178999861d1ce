"""Render the result of `sweep` in the terminal."""

from collections.abc import Sequence
from functools import partial
from itertools import groupby

from hopcli.cli.render import charts, terminal
from hopcli.cli.render.terminal import (
    BOLD,
    DIM,
    Block,
    Cell,
    format_interval,
    format_percent,
    render_table,
    render_text,
)
from hopcli.core.records import Record
from hopcli.experiments.sweep_cell import OUTCOME_COLUMNS
lazy from hopcli.cli.render.confusion import render_confusion_matrix

MIN_BAR_WIDTH = 5
MAX_BAR_WIDTH = 25


def show_sweep(rows: Sequence[Record], footer: str, include_confusion: bool) -> None:
    """Print a table of `rows` for each network or baseline, and then `footer`.

    `include_confusion` adds the confusion matrix of every row.
    """
    failure_kinds = [kind for kind in OUTCOME_COLUMNS[1:] if any(row[kind] for row in rows)]
    fixed_levels = "".join(f"; also {kind} {level:g}" for kind, level in rows[0].fixed.items())
    describe_estimator = partial(
        _describe_estimator, mentions_input_stage=any(row.input_stage for row in rows)
    )
    blocks = [
        [render_text(title + fixed_levels, BOLD), *_render_rate_table(list(group), failure_kinds)]
        for title, group in groupby(rows, describe_estimator)
    ]
    if include_confusion:
        for row in rows:
            title = f"{describe_estimator(row)}, {row.damage} {row.level:g}"
            matrix = render_confusion_matrix(row.confusion, row.per_label)
            blocks.append([render_text(title, BOLD), *matrix])
    terminal.print_blocks(*blocks, [render_text(footer, DIM)])


def _describe_estimator(row: Record, mentions_input_stage: bool) -> str:
    """Name the network or baseline that `row` measures.

    With `mentions_input_stage`, the name of a network says whether it had the input stage.
    """
    if row.baseline:
        return f"{row.rule}, feed-forward baseline"
    name = f"{row.rule}, {row.update} update, ties {row.ties}"
    if not mentions_input_stage:
        return name
    return f"{name}, {'with' if row.input_stage else 'no'} input stage"


def _render_rate_table(rows: Sequence[Record], failure_kinds: Sequence[str]) -> Block:
    """Render `rows` with a column for each of `failure_kinds`, and bars in the remaining width."""
    header = [rows[0].damage, "recall", "95% CI", "ceiling", "steps", *failure_kinds]
    table_rows: list[list[Cell]] = [
        [
            f"{row.level:g}",
            render_text(format_percent(row.rate), BOLD),
            format_interval(row.low, row.high),
            format_percent(row.ceiling),
            f"{row.mean_steps:.1f}",
            *(str(row[kind]) for kind in failure_kinds),
        ]
        for row in rows
    ]
    lines = render_table(header, table_rows, ">" * len(header))
    bar_width = min(terminal.get_width() - terminal.measure_line(lines[0]), MAX_BAR_WIDTH)
    is_wrapped = len(lines) != 1 + len(rows)
    if is_wrapped or bar_width < MIN_BAR_WIDTH:
        return lines
    bars = [charts.render_bar(row.rate, bar_width, tick=row.ceiling) for row in rows]
    return terminal.join_horizontally([lines, [[], *bars]], gap=0)
