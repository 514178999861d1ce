"""Decide whether a table of numbers is one bitmap or several, and of what shape."""

import math

import numpy as np

from hopcli.core.arrays import Array, Shape, format_shape, infer_shape
from hopcli.core.errors import HopcliError
from hopcli.formats.raw import ReadHints

MAX_SHORT_VECTOR_SIZE = 32  # a vector of up to this many values is one pattern, as in a textbook
COMMON_PATTERN_SIZE = 100
MIN_FLATTENED_SIDE = 7  # a row as long as a square of this side is probably a flattened bitmap
MIN_AMBIGUOUS_SIDE = 5  # and from this side it may be one
# Interleaved patterns are detected by `_measure_axis_roughness`, in bitmaps of at least this side.
MIN_INTERLEAVED_SIDE = 8
MAX_ORDERED_ROUGHNESS = 0.82
MIN_UNORDERED_ROUGHNESS = 0.95


def arrange_patterns(
    tables: Array,
    hints: ReadHints,
    *,
    stated_shape: Shape | None = None,
    one_per_table: bool = False,
    is_dataset: bool = False,
) -> Array:
    """Reshape (K, H, W) `tables` to (P, rows, columns) patterns, keeping the order of the values.

    `stated_shape` is a pattern shape that the file declares. `one_per_table` says that each table
    is one pattern. `is_dataset` says that the file has the structure of a data set, whose shape
    may override `hints.shape` if `hints.allow_dataset_shape` is set.
    """
    if stated_shape:
        tables = _reshape_tables(tables, stated_shape, one_per_table)
        one_per_table = True
    if hints.shape and hints.alternate_shape:
        shapes = hints.shape, hints.alternate_shape  # one pattern per table is preferred
        fits = [shape for shape in shapes if can_reshape(tables, shape, one_per_table=True)]
        fits += [shape for shape in shapes if can_reshape(tables, shape, one_per_table)]
        return _reshape_tables(tables, (*fits, hints.shape)[0], one_per_table)
    if hints.shape and not (
        hints.allow_dataset_shape and _has_own_shape(tables, hints.shape, one_per_table, is_dataset)
    ):
        return _reshape_tables(tables, hints.shape, one_per_table)

    table_count, height, width = tables.shape
    if not one_per_table and table_count <= 1:
        is_elongated = height > 1 and not 0.2 < height / width < 2  # unlike any drawn bitmap
        if table_count == 1 and is_elongated and infer_shape(width)[0] >= MIN_FLATTENED_SIDE:
            return _reshape_unless_interleaved(tables, infer_shape(width))
        _reject_ambiguous_table(height, width)
    elif not one_per_table and height == 1 and table_count == width >= MIN_AMBIGUOUS_SIDE:
        raise _make_ambiguity_error((table_count, width), table_count, (1, width))
    if 1 in (height, width) and not stated_shape:
        return tables.reshape(table_count, *infer_shape(height * width))
    return tables


def _has_own_shape(tables: Array, shape: Shape, one_per_table: bool, is_dataset: bool) -> bool:
    """Return whether `tables` are intended to have a shape other than `shape`."""
    if can_reshape(tables, shape, one_per_table or is_dataset):
        return False
    _, height, width = tables.shape
    is_typo = abs(width - shape[1]) <= 1  # rows that miss `shape` by one value at most
    has_bitmap_proportions = 5 <= width <= 2 * height <= 6 * width
    return is_dataset or (has_bitmap_proportions and not is_typo)


def can_reshape(tables: Array, shape: Shape, one_per_table: bool = False) -> bool:
    """Return whether (K, H, W) `tables` can be read as patterns of `shape`."""
    table_count, height, width = tables.shape
    row_count, column_count = shape
    pattern_size = row_count * column_count
    is_vector = 1 in (height, width)
    if (height, width) == shape:
        return True
    if height * width == pattern_size and (is_vector or row_count == 1):
        return True
    if one_per_table:
        return False
    has_pattern_per_row = width == pattern_size
    is_stacked = width == column_count and 1 in (table_count, height)
    is_stacked &= table_count * height % row_count == 0
    is_concatenated = is_vector and height * width % pattern_size == 0
    return has_pattern_per_row or is_stacked or is_concatenated


def _reshape_tables(tables: Array, shape: Shape, one_per_table: bool) -> Array:
    """Return `tables` as patterns of `shape`, or raise with a hint at the likely mistake."""
    if can_reshape(tables, shape, one_per_table):
        return _reshape_unless_interleaved(tables, shape)
    table_shape = tables.shape[1:]
    pattern_size = math.prod(shape)
    if table_shape == shape[::-1] or table_shape[0] == pattern_size:
        hint = "if it is saved by columns, transpose it"
    elif table_shape[1] == pattern_size + 1:
        hint = "if one column holds labels, add a header that names it 'label'"
    else:
        hint = "correct its size, or use a model or `shape` that matches"
    raise HopcliError(
        f"found {format_shape(table_shape)} values where {format_shape(shape)} are needed; {hint}"
    )


def _reshape_unless_interleaved(tables: Array, shape: Shape) -> Array:
    """Return `tables` as patterns of `shape`, but raise if the patterns appear interleaved.

    Ten 10x10 bitmaps side by side, or one per column, have the same size as flat or stacked
    ones. They can be told apart because the rows and columns of a bitmap resemble their
    neighbors, whereas patterns have no order.
    """
    bitmaps = tables.reshape(-1, *shape)
    pattern_count = len(bitmaps)
    if len(tables) != 1 or min(shape) < MIN_INTERLEAVED_SIDE or pattern_count not in shape:
        return bitmaps

    # `pattern_axis` is the axis of `bitmaps` that would run through interleaved patterns.
    table_shape = tables.shape[1:]
    if table_shape == (pattern_count, math.prod(shape)):
        pattern_axis, layout = 1, "side by side"
    elif table_shape == (math.prod(shape), pattern_count):
        pattern_axis, layout = 2, "its columns"
    else:
        return bitmaps
    if _measure_axis_roughness(bitmaps, pattern_axis) > MIN_UNORDERED_ROUGHNESS and all(
        _measure_axis_roughness(bitmaps, axis) < MAX_ORDERED_ROUGHNESS
        for axis in range(3)
        if axis != pattern_axis
    ):
        raise HopcliError(
            f"the patterns in this {format_shape(table_shape)} table seem to be {layout}; "
            "give each as a separate grid, one below another"
        )
    return bitmaps


def _measure_axis_roughness(bitmaps: Array, axis: int) -> float:
    """Return the mean squared difference of adjacent slices along `axis` over that of any two.

    The result is near 1 if the slices have no order, and NaN if they are all equal.
    """
    values = np.nan_to_num(bitmaps.astype(float))
    pairwise_difference = 2 * values.var(axis, ddof=1).mean()
    if not pairwise_difference:
        return np.nan
    adjacent_difference = (np.diff(values, axis=axis) ** 2).mean()
    return float(adjacent_difference / pairwise_difference)


def _reject_ambiguous_table(height: int, width: int) -> None:
    """Raise if a single `height` x `width` table could be either one pattern or several."""
    table_shape = height, width
    if 1 in table_shape:
        _reject_ambiguous_vector(height * width)
        return
    is_elongated = max(table_shape) >= 2 * min(table_shape)
    if is_elongated and infer_shape(width - 1)[0] >= MIN_FLATTENED_SIDE:
        raise HopcliError(
            f"its rows have {width} values. If one is a label, add a header that names it 'label'; "
            f"else give `shape={height}x{width}` or `shape=1x{width}`"
        )
    could_be_stacked_squares = height >= 2 * width and height % width == 0
    if could_be_stacked_squares and infer_shape(width)[0] == 1:
        raise _make_ambiguity_error(table_shape, height // width, (width, width))
    if is_elongated or (height != width and infer_shape(width)[0] >= MIN_AMBIGUOUS_SIDE):
        raise _make_ambiguity_error(table_shape, height, infer_shape(width))


def _reject_ambiguous_vector(size: int) -> None:
    """Raise if a single row or column of `size` values could be either one pattern or several."""
    shape = infer_shape(size)
    if size % COMMON_PATTERN_SIZE == 0 and size > COMMON_PATTERN_SIZE:
        pattern_count = size // COMMON_PATTERN_SIZE
        raise _make_ambiguity_error(shape, pattern_count, infer_shape(COMMON_PATTERN_SIZE))
    if shape[0] == 1 and size > MAX_SHORT_VECTOR_SIZE:
        raise HopcliError(
            f"{size:,} values in a line could be one 1x{size} pattern or several bitmaps; "
            "give the size of one with `shape=RxC`"
        )


def _make_ambiguity_error(
    bitmap_shape: Shape, pattern_count: int, pattern_shape: Shape
) -> HopcliError:
    """Return an error that offers one `bitmap_shape` or `pattern_count` of `pattern_shape`."""
    bitmap_text = format_shape(bitmap_shape)
    pattern_text = format_shape(pattern_shape)
    return HopcliError(
        f"this could be one {bitmap_text} bitmap or {pattern_count:,} patterns of {pattern_text}; "
        f"say which with `shape={bitmap_text}` or `shape={pattern_text}`"
    )
