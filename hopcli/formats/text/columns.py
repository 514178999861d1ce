"""Detect which columns of a table hold pixels, and which hold labels or row numbers."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from hopcli.core.arrays import Array, Shape, infer_shape
from hopcli.formats.raw import ReadHints
from hopcli.formats.text.blocks import is_index_sequence
from hopcli.formats.text.dialect import PIXEL_VALUES, Dialect

LABEL_NAMES = frozenset({"label", "labels", "class", "digit", "letter", "target", "name", "y"})
PANDAS_INDEX_NAME = "unnamed: 0"
INDEX_NAMES = frozenset({"", "index", "id", "row", PANDAS_INDEX_NAME})
MAX_CLASS_COUNT = 64
MIN_NUMBERED_COLUMNS = 9  # for a header to count as numbering the pixels
MIN_ONE_HOT_PATTERN_SIZE = 25  # pixels


@dataclass(frozen=True)
class ColumnLayout:
    """The roles of a table's columns."""

    pixel_columns: slice
    label_column: int | None = None
    is_flat: bool = False  # whether each row is a whole pattern
    shape: Shape | None = None  # from a header of r1c1, r1c2...
    pixel_order: list[int] | None = None  # the permutation that sorts a shuffled, numbered header


@dataclass(frozen=True)
class _Column:
    """A sample of one column."""

    index: int
    name: str | None  # None without a header
    cells: list[str]
    values: list[float]

    @property
    def has_row_numbers(self) -> bool:
        return is_index_sequence(self.cells[:100])

    @property
    def is_row_index(self) -> bool:
        """Whether the column holds row numbers or row names, which could not be pixels."""
        if self.name in INDEX_NAMES:
            return bool(self.cells) and (
                not self.name or self.has_row_numbers or self.has_non_pixel_values
            )
        is_text = all(map(math.isnan, self.values))
        has_row_names = is_text and len(set(self.cells)) == len(self.cells)
        return len(self.cells) > 2 and (has_row_names or self.has_row_numbers)

    @property
    def label_rank(self) -> tuple[bool, bool, float]:
        """A sort key that is lowest for labels, which are integers, few, and about balanced."""
        counts = Counter(self.cells)
        has_fractions = any(value % 1 > 0 for value in self.values)
        imbalance = max(counts.values()) * len(counts) / len(self.cells)
        return has_fractions, len(counts) > MAX_CLASS_COUNT, imbalance // 2

    @property
    def has_non_pixel_values(self) -> bool:
        """Whether more values are invalid as pixels than typos would explain."""
        invalid_count = sum(value not in PIXEL_VALUES for value in self.values)
        return invalid_count > min(len(self.values) / 4, 3)


def detect_column_layout(
    rows: Sequence[list[str]], header: list[str], dialect: Dialect, pattern_size: int | None
) -> ColumnLayout:
    """Infer the roles of the columns from the cells of sample `rows` and of the `header` line.

    `pattern_size` is the number of pixels in a pattern, if it is known.
    """
    start = 0
    stop = len(rows[0])
    if not dialect.is_sparse:  # the table may start in column B, or end each row with a delimiter
        start = min(_count_leading_blanks(row) for row in rows)
        stop -= _count_leading_blanks(rows[0][::-1])
    if stop - start < 2:
        return ColumnLayout(slice(start, None))
    names = [name.strip().lower() for name in header]
    if len(names) < stop or not all(names[start + 1 : stop]):
        names = []  # a title, or a header that does not cover the index column
    if len(names) > stop and names[stop][-1:].isdigit():
        stop += 1  # a pixel column that is empty in the first row
    if layout := _detect_numbered_layout(names, start, stop):
        return layout

    def extract_column(index: int) -> _Column:
        cells = [row[index] for row in rows if index < len(row)]
        values = [dialect.parse_cell(cell) for cell in cells]
        return _Column(index, names[index] if names else None, cells, values)

    first = extract_column(start)
    second = extract_column(start + 1)
    last = extract_column(stop - 1)
    label = next((column for column in (first, second, last) if column.name in LABEL_NAMES), None)
    if label is None and not names and _has_extra_column(stop - start, len(rows), pattern_size):
        # A corner pixel is mostly background, whereas labels vary.
        candidates = [column for column in (first, last) if column.has_non_pixel_values]
        label = min(candidates, key=lambda column: column.label_rank, default=None)
    is_flat = label is not None or (last.name or "").startswith("pixel")
    if label is not first and first.is_row_index:
        start += 1
        if label is None and not first.has_row_numbers:
            label = first
    if label is not None and label.index == start:
        start += 1

    pixel_columns = slice(start, -1 if label is last else None)
    pixel_order, shape = _parse_pixel_names(names[:stop][pixel_columns])
    label_column = None if label is None else label.index
    return ColumnLayout(pixel_columns, label_column, is_flat or bool(shape), shape, pixel_order)


def count_one_hot_columns(table: Array, hints: ReadHints) -> int:
    """Return how many columns of one-hot labels follow a flattened pattern in each row of `table`.

    The pattern has the shape in `hints`, or is square. The result is 0 if there are no such labels.
    """
    height, width = table.shape
    pattern_sizes = [math.prod(hints.shape)] if hints.shape else []
    may_be_square = hints.allow_dataset_shape or not pattern_sizes
    if may_be_square and width not in (height, *pattern_sizes):
        pattern_sizes.append(math.isqrt(width) ** 2)
    for size in pattern_sizes:
        has_room = height > 1 and size >= MIN_ONE_HOT_PATTERN_SIZE
        is_class_count = has_room and 1 < width - size <= MAX_CLASS_COUNT
        if is_class_count and ((table[:, size:] == 1).sum(axis=1) == 1).all():
            return width - size
    return 0


def _detect_numbered_layout(names: list[str], start: int, stop: int) -> ColumnLayout | None:
    """Return the layout if the header `names` numbers the pixels and has other columns too.

    One of those must be named as a label, and the rest are ignored. The table occupies the columns
    from `start` to `stop`.
    """
    numbered = [
        index
        for index, name in enumerate(names[:stop])
        if re.search(r"\d$", name) and name != PANDAS_INDEX_NAME
    ]
    if not MIN_NUMBERED_COLUMNS <= len(numbered) < stop - start:
        return None
    is_contiguous = numbered[-1] - numbered[0] == len(numbered) - 1
    label_column = next((index for index, name in enumerate(names) if name in LABEL_NAMES), None)
    if not is_contiguous or label_column is None:
        return None
    pixel_columns = slice(numbered[0], numbered[-1] + 1)
    pixel_order, shape = _parse_pixel_names(names[pixel_columns])
    return ColumnLayout(pixel_columns, label_column, True, shape, pixel_order)


def _parse_pixel_names(names: Sequence[str]) -> tuple[list[int] | None, Shape | None]:
    """Return the permutation that sorts `names` such as pixel12 or r2c3, and the shape they imply.

    The permutation is None if they are sorted already, and the shape unless they are like r2c3.
    """
    templates = {re.sub(r"\d+", "#", name) for name in names}
    if len(templates) != 1:
        return None, None
    numbers = [[int(digits) for digits in re.findall(r"\d{1,9}", name)] for name in names]
    order = sorted(range(len(names)), key=numbers.__getitem__)
    last_position = numbers[order[-1]]
    is_grid = templates == {"r#c#"} and math.prod(last_position) == len(names)
    shape = (last_position[0], last_position[1]) if is_grid else None
    return (None if order == sorted(order) else order), shape


def _has_extra_column(width: int, height: int, pattern_size: int | None) -> bool:
    """Return whether rows of `width` values are one value longer than a flattened pattern."""
    if width == pattern_size:
        return False
    return width - 1 == pattern_size or (infer_shape(width - 1)[0] > 4 and width != height)


def _count_leading_blanks(cells: Sequence[str]) -> int:
    """Return the index of the first nonempty cell among `cells`, or 0 if there is none."""
    return next((index for index, cell in enumerate(cells) if cell.strip()), 0)
