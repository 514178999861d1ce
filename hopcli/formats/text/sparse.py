"""Resolve empty cells and rows, which may be background, separators, margins or unknown."""

import re
from dataclasses import replace

import numpy as np

from hopcli.core import limits
from hopcli.core.arrays import Array, Shape, format_shape, infer_shape
from hopcli.core.errors import HopcliError
from hopcli.formats.table_shape import can_reshape
from hopcli.formats.text.blocks import Blocks, split_blocks
from hopcli.formats.text.dialect import Dialect
from hopcli.formats.text.size_header import has_sizes


def restore_background(
    blocks: Blocks,
    lines: list[str],
    line_numbers: Array,
    dialect: Dialect,
    shape: Shape | None,
    sizes: list[int],
) -> Blocks:
    """Return `blocks` with their empty rows resolved, and with trimmed trailing spaces restored.

    The `shape` of a pattern, if it is known, determines which empty lines are rows. `lines` and
    `line_numbers` are those that `blocks` was built from, and `sizes` those in its header.
    """
    if shape and (blocks.heights % shape[0]).any():
        candidate = blocks
        if dialect.has_space_background:
            candidate = split_blocks(lines, line_numbers, dialect, blanks_are_rows=True)
        candidate = _drop_separator_rows(candidate, dialect, shape[0])
        if candidate.row_count % shape[0] == 0:
            blocks = candidate
    column_count = shape[1] if shape else None
    return _pad_rows(blocks, column_count, sizes) if dialect.has_space_background else blocks


def check_empty_cells(tables: Array, blocks: Blocks, dialect: Dialect, shape: Shape | None) -> None:
    """Raise if the empty cells around `tables` may be unknown pixels, as pandas writes NaN.

    They are a margin if `tables` fit `shape`, or if they are integers and square or under a title.
    """
    first_row = blocks.distinct_lines[blocks.line_indices[0]]
    has_floats = ".0" in first_row
    _, height, width = tables.shape
    is_cropped = re.search(r"^[,;]|^\t\t|[,;\t]{2}$|\.0[,;\t]$", first_row) or (
        (has_floats or (len(tables) == 1 and height < width))
        and any(re.fullmatch("[,;\t]{2,}", line) for line in blocks.distinct_lines)
    )
    has_title = blocks.header and len(list(filter(None, dialect.split_cells(blocks.header)))) < 3
    is_margin = not has_floats and (has_title or height == width or infer_shape(width)[0] > 4)
    if is_cropped and not is_margin and not (shape and can_reshape(tables, shape)):
        raise HopcliError(
            f"line {blocks.line_numbers[0]}: empty rows or columns adjoin this table; write ? in "
            f"them if they are unknown pixels, or else give `shape={format_shape((height, width))}`"
        )


def _drop_separator_rows(blocks: Blocks, dialect: Dialect, height: int) -> Blocks:
    """Drop the empty row after each pattern of `height` rows, if every pattern has one.

    The last pattern may lack it.
    """
    row_count = blocks.row_count
    has_room_for_separators = row_count % height != 0 and row_count % (height + 1) in (0, height)
    if len(blocks.start_rows) > 1 or row_count < 2 * height or not has_room_for_separators:
        return blocks
    is_kept = np.arange(row_count) % (height + 1) < height
    separators = "".join(blocks.distinct_lines[index] for index in blocks.line_indices[~is_kept])
    if separators.strip(f" {dialect.delimiter}"):
        return blocks
    return replace(
        blocks, line_indices=blocks.line_indices[is_kept], line_numbers=blocks.line_numbers[is_kept]
    )


def _pad_rows(blocks: Blocks, column_count: int | None, sizes: list[int]) -> Blocks:
    """Pad the rows of `blocks` with spaces to one width, at least `column_count` if it is given."""
    rows = {index: blocks.distinct_lines[index] for index in set(blocks.line_indices.tolist())}
    width = max(map(len, rows.values()))
    is_space_separated = not any(row[1::2].strip() for row in rows.values())
    if column_count and width > column_count and is_space_separated:
        rows = {index: row[::2] for index, row in rows.items()}
    min_width = max(len(row.rstrip()) for row in rows.values())
    # Trailing spaces are pixels if the header says so, or if most rows are padded to one length.
    lengths = np.bincount(np.array(list(map(len, blocks.distinct_lines)))[blocks.line_indices])
    widths = [int(lengths.argmax())] if 2 * lengths.max() > blocks.row_count else []
    count, height = len(blocks.start_rows), int(blocks.heights[0])
    widths += [
        min_width,
        *sorted({*sizes, *(size // height for size in sizes)} if sizes[1:] else ()),
    ]
    widths = [width for width in widths if width >= min_width]
    width = max(widths, key=lambda width: has_sizes(sizes, count, (height, width)))
    width = max(column_count or width, min_width)
    limits.check_patterns(1, width * blocks.row_count)
    distinct_lines = list(blocks.distinct_lines)
    for index, row in rows.items():
        distinct_lines[index] = row.rstrip().ljust(width)
    return replace(blocks, distinct_lines=distinct_lines)
