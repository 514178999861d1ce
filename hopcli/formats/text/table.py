"""Parse the pixel rows of a text into an array, and split that into one table for each block."""

import math
from collections import Counter
from collections.abc import Iterator
from functools import cache, partial
from itertools import chain

import numpy as np
lazy from numpy.typing import DTypeLike

from hopcli.core.arrays import Array, Shape
from hopcli.core.errors import HopcliError
from hopcli.core.text import restore_formula
from hopcli.formats.text.blocks import Blocks
from hopcli.formats.text.columns import ColumnLayout
from hopcli.formats.text.dialect import UNKNOWN_PIXEL, Dialect
from hopcli.formats.text.lines import LINE_BREAK_SENTINEL
from hopcli.formats.text.plain import parse_plain_table

MODE_SAMPLE_SIZE = 10_000  # the rows or blocks from which the expected width or height is taken


def parse_table(
    blocks: Blocks, dialect: Dialect, layout: ColumnLayout, dtype: DTypeLike
) -> tuple[Array, list[str]]:
    """Return the rows of all `blocks` as a (rows, width) array, and the label of each row.

    The array has `dtype`, with NaN for unknown pixels, or is int8 if the fast path found only −1, 0
    and 1. There are no labels unless `layout` has a label column.
    """
    distinct_indices, inverse = np.unique(blocks.line_indices, return_inverse=True)
    lines = [blocks.distinct_lines[index] for index in distinct_indices.tolist()]
    if result := parse_plain_table(lines, dialect, layout.pixel_columns, layout.label_column):
        values, label_cells = result
        values = values if values.dtype == np.int8 else values.astype(dtype)
        line_widths = [values.shape[1]] * len(lines)
    else:
        values, line_widths, label_cells = _parse_cells(lines, dialect, layout, dtype)

    row_widths = np.array(line_widths)[inverse]
    width = _find_mode(row_widths)
    if (row_widths != width).any() or not width:
        row = int((row_widths != width).argmax())
        raise HopcliError(
            f"line {blocks.line_numbers[row]}: this row has {row_widths[row]} values and the "
            f"others have {width}; give every row the same number"
        )
    table = values.reshape(-1, width)[inverse]
    _check_cells(table, blocks, dialect, layout)
    if table.dtype.kind == "f":
        table[table == UNKNOWN_PIXEL] = np.nan
    if layout.pixel_order and len(layout.pixel_order) == width:
        table = table[:, layout.pixel_order]
    if not label_cells:
        return table, []
    has_quotes = ('"' in line for line in lines)
    labels = list(map(cache(partial(_parse_label, dialect)), label_cells, has_quotes, strict=True))
    return table, [labels[index] for index in inverse.tolist()]


def split_table(
    table: Array, blocks: Blocks, layout: ColumnLayout, shape: Shape | None
) -> tuple[Array, list[str | None]]:
    """Return the (rows, width) `table` as (blocks, height, width), and the label of each block.

    In a flat `layout` each row is a block. Blocks of unequal height are merged into one if stray
    blank lines explain them, given the `shape` of a pattern (square by default).
    """
    if layout.is_flat:
        return table[:, None], [None] * len(table)
    heights = blocks.heights
    height = _find_mode(heights)
    if (heights != height).any():
        shape = shape or (table.shape[1], table.shape[1])
        if not any(blocks.labels[1:]) and _can_merge_blocks(blocks.start_rows, table, shape):
            return table[None], blocks.labels[:1]
        block_index = int((heights != height).argmax())
        line_number = blocks.line_numbers[blocks.start_rows[block_index]]
        raise HopcliError(
            f"line {line_number}: the pattern that starts here has {heights[block_index]} rows and "
            f"another has {height}; add the missing rows, or remove a blank line from within a "
            "pattern"
        )
    return table.reshape(len(heights), height, -1), blocks.labels


def format_cell_location(blocks: Blocks, layout: ColumnLayout, width: int, index: int) -> str:
    """Return the position in the file of the pixel at the flat `index` of a table of `width`."""
    row, column = divmod(index, width)
    return f"line {blocks.line_numbers[row]}, value {column + layout.pixel_columns.start + 1}"


def _parse_cells(
    lines: list[str], dialect: Dialect, layout: ColumnLayout, dtype: DTypeLike
) -> tuple[Array, list[int], list[str]]:
    """Parse `lines` cell by cell into a flat array of pixels, line widths and label cells."""
    widths: list[int] = []
    label_cells: list[str] = []

    def iter_pixel_rows() -> Iterator[list[str]]:
        for line in lines:
            cells = _split_row(line, dialect)
            if (column := layout.label_column) is not None:
                label_cells.append(cells[column] if column < len(cells) else "")
            pixel_cells = cells[layout.pixel_columns]
            widths.append(len(pixel_cells))
            yield pixel_cells

    values = map(cache(dialect.parse_cell), chain.from_iterable(iter_pixel_rows()))
    with np.errstate(over="ignore"):  # an overflow becomes inf, which `_check_cells` reports
        return np.fromiter(values, dtype), widths, label_cells


def _split_row(line: str, dialect: Dialect) -> list[str]:
    """Return the cells of `line`, without trailing empty ones unless those are background."""
    cells = dialect.split_cells(line)
    while cells and not dialect.is_sparse and not cells[-1].strip():
        cells.pop()
    return cells


def _check_cells(table: Array, blocks: Blocks, dialect: Dialect, layout: ColumnLayout) -> None:
    """Raise HopcliError for the first cell of `table` that was not parsed as a finite number."""
    is_finite = np.isfinite(table)
    if is_finite.all():
        return
    row, column = divmod(index := int(is_finite.argmin()), table.shape[1])
    line = blocks.distinct_lines[blocks.line_indices[row]]
    cell = _split_row(line, dialect)[layout.pixel_columns][column].strip()[:20]
    foreground = dialect.foreground or "1"
    background = dialect.background or (" " if dialect.foreground else "0" if 0 in table else "-1")
    raise HopcliError(
        f"{format_cell_location(blocks, layout, table.shape[1], index)}: "
        f"{repr(cell) if cell else 'an empty cell'} is not a pixel; "
        f"use {foreground!r} for foreground, {background!r} for background and '?' for unknown"
    )


def _parse_label(dialect: Dialect, cell: str, has_quotes: bool) -> str:
    """Return the label in `cell`. `has_quotes` tells whether its line has any quoted cell."""
    label = cell.strip()
    if not has_quotes and "." in label and (value := dialect.parse_cell(label)).is_integer():
        label = str(int(value))  # 7.0, from a table that was written as floats
    return restore_formula(label).replace(LINE_BREAK_SENTINEL, "\n")


def _can_merge_blocks(start_rows: list[int], table: Array, shape: Shape) -> bool:
    """Return whether `table` is whole patterns of `shape`, each starting at one of `start_rows`."""
    rows_per_pattern = 1 if table.shape[1] == math.prod(shape) else shape[0]
    has_all_starts = rows_per_pattern == 1 or {*range(0, len(table), shape[0])} <= set(start_rows)
    return has_all_starts and len(table) % rows_per_pattern == 0


def _find_mode(sizes: Array) -> int:
    """Return the most common of the first `sizes`, or the earliest of several."""
    return Counter(sizes[:MODE_SAMPLE_SIZE].tolist()).most_common(1)[0][0]
