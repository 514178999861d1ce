"""Classify the lines of a text, and group its pixel rows into blocks with labels and a header."""

import json
import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cache, partial
from itertools import count

import numpy as np

from hopcli.core import limits
from hopcli.core.arrays import Array, Shape, parse_shape
from hopcli.core.errors import HopcliError
from hopcli.formats.text.dialect import PIXEL_VALUES, Dialect
from hopcli.formats.text.plain import build_plain_row_matcher
from hopcli.formats.text.size_header import MAX_HEADER_LINES, parse_sizes

_TAG = re.compile(r"""\s*"?[#%]\s*(label|name|shape)\s*[:=](.*)""", re.I)
_SHORT_LABEL = re.compile(r"\s*(?:\d{1,2}|[A-Za-z])[\s,;]*")
_LABEL_PREFIX = re.compile(r"^(?:digit|letter|label|class|character)[\s:=]+(?=\w+$)", re.I)
_TITLE_PADDING = ' \t,;:"'
_MAX_TITLE_LENGTH = 60
_SAMPLE_CHARACTERS = 400  # a longer line is classified by this prefix
_SAMPLE_CELLS = 12
_PROSE_WEIGHTS = (-3, 0, 1, 0, 1)  # by LineKind: each row allows three more lines of words


class LineKind(IntEnum):
    ROW = 0  # of pixels
    BLANK = 1
    COMMENT = 2
    TAG = 3  # `# label:`, `# name:` or `# shape:`
    PROSE = 4  # a title, a header or other text


@dataclass
class Blocks:
    """The pixel rows of a text, in blocks of consecutive rows.

    Rows are stored as indices into the distinct lines, of which a long file of bitmaps has few.
    """

    distinct_lines: list[str]
    line_indices: Array  # (rows,): each row's index into `distinct_lines`
    line_numbers: Array  # (rows,): each row's line in the file, counted from 1
    start_rows: list[int] = field(default_factory=list)  # the first row of each block
    labels: list[str | None] = field(default_factory=list)  # one for each block
    labels_are_variables: bool = False  # whether the labels are variable names from source code
    header: str | None = None  # the last line of prose above the first row
    shape: Shape | None = None  # from a `# shape:` tag
    size_header: dict[int, list[int]] = field(default_factory=dict)  # sizes by line number
    title: str | None = None  # a token above the only block, which labels a single pattern

    @property
    def row_count(self) -> int:
        return len(self.line_indices)

    @property
    def heights(self) -> Array:
        """The (blocks,) number of rows in each block."""
        return np.diff([*self.start_rows, self.row_count])

    def remove_size_line(self, label: str | None) -> None:
        """Remove the last line of `size_header` if it is the `label` of the first pattern."""
        if self.size_header and (label or "").isdigit() and parse_sizes(self.header or ""):
            self.size_header.popitem()


def split_blocks(
    lines: list[str], line_numbers: Array, dialect: Dialect, blanks_are_rows: bool = False
) -> Blocks:
    """Group the pixel rows among `lines` into blocks. `line_numbers` locates them in the file.

    A blank line ends a block, or is a row of background if `blanks_are_rows` is True.
    """
    distinct_lines, line_indices, kinds = _classify_lines(lines, dialect)
    if blanks_are_rows:
        kinds[kinds == LineKind.BLANK] = LineKind.ROW
    sample = [dialect.split_cells(lines[row]) for row in np.flatnonzero(kinds == LineKind.ROW)[:40]]
    width = sorted(map(len, sample or [[]]))[3 * len(sample) // 4]  # of a typical row
    header = _mark_size_header(kinds, lines, dialect, sample, width)
    is_token = np.array([_is_lone_token(line, dialect, width) for line in distinct_lines])
    is_token = is_token[line_indices]
    last = len(kinds) - 1 - int((kinds[::-1] != LineKind.BLANK).argmax())
    if is_token.sum() == 1 and not lines[last].strip(f"01{_TITLE_PADDING}"):
        is_token[last] = False  # it may be a truncated row
    kinds[is_token & (kinds == LineKind.ROW)] = LineKind.PROSE
    has_labels_below = kinds[last] == LineKind.PROSE and _SHORT_LABEL.fullmatch(lines[last])
    is_row = kinds == LineKind.ROW
    blocks = Blocks(distinct_lines, line_indices[is_row], line_numbers[is_row])
    blocks.size_header = {int(line_numbers[index]): header[index] for index in header}
    parse_tag = cache(partial(_parse_tag, dialect=dialect))

    # A row that follows another row changes nothing, so the loop skips it.
    follows_row = np.concatenate([[False], is_row[:-1]])
    boundaries = np.flatnonzero(~is_row | ~follows_row)
    row_indices = (np.cumsum(is_row) - is_row)[boundaries]
    in_block = False
    pending_label: str | None = None
    titles: list[str | None] = [None]  # the one above each block, and below the last
    for index, kind, row_index in zip(
        boundaries.tolist(), kinds[boundaries].tolist(), row_indices.tolist(), strict=True
    ):
        if kind == LineKind.ROW and not in_block:
            blocks.start_rows.append(row_index)
            blocks.labels.append(pending_label)
            titles.append(None)
            in_block = True
            pending_label = None
        elif kind == LineKind.BLANK:
            in_block = False
        elif kind == LineKind.TAG:
            name, value = parse_tag(lines[index])
            in_block = False
            if name == "shape":
                blocks.shape = parse_shape(value)
            else:
                pending_label = value or None
                blocks.labels_are_variables = name == "name"
        elif kind == LineKind.PROSE:
            # Prose may directly follow a row only as a label, or as the title of a later block if
            # the first block had a title too.
            text = lines[index].strip(_TITLE_PADDING)
            if not blocks.start_rows:
                blocks.header = lines[index]
            elif has_labels_below and _SHORT_LABEL.fullmatch(text):
                blocks.labels[-1] = text
            elif in_block and (blocks.header is None or row_index == blocks.row_count):
                raise HopcliError(
                    f"line {line_numbers[index]}: {lines[index].strip()[:30]!r} is not a row of "
                    "pixels; correct it, or delete it"
                )
            is_column_header = dialect.delimiter != "" and len(dialect.split_cells(text)) >= width
            if len(text) < _MAX_TITLE_LENGTH and not is_column_header and not parse_sizes(text)[1:]:
                titles[-1] = _LABEL_PREFIX.sub("", text)
            in_block = False
    if pending_label is not None and blocks.start_rows:
        raise HopcliError(f"the last label, {pending_label!r}, has no rows; is the file truncated?")

    if any(blocks.labels):
        return blocks
    if len(titles) > 2 and all(titles[1:]) and not titles[0]:
        blocks.labels = titles[1:]
    elif any(titles[1:-1]):
        blocks.labels = titles[:-1]
        blocks.remove_size_line(titles[0])
    elif len(titles) == 2 and (titles[0] or "").isalnum():
        blocks.title = titles[0]
    return blocks


def is_index_sequence(cells: Sequence[str]) -> bool:
    """Return whether `cells` are 0, 1, 2... or 1, 2, 3..., as row and column numbers are."""
    texts = [cell.strip(' "') for cell in cells]
    first = int(texts[:1] == ["1"])
    return len(texts) > 1 and texts == list(map(str, range(first, first + len(texts))))


def _classify_lines(lines: list[str], dialect: Dialect) -> tuple[list[str], Array, Array]:
    """Return the distinct `lines`, and for each line its index among them and its LineKind.

    A long file of prose is rejected early.
    """
    index_by_line = dict(zip(dict.fromkeys(lines), count()))
    line_indices = np.fromiter(map(index_by_line.__getitem__, lines), np.int32)
    is_plain_row = build_plain_row_matcher(dialect)
    kinds: list[int] = []
    excess_prose = 0
    for line, repeats in zip(index_by_line, np.bincount(line_indices).tolist(), strict=True):
        kinds.append(LineKind.ROW if is_plain_row(line) else _classify_line(line, dialect))
        excess_prose += _PROSE_WEIGHTS[kinds[-1]] * repeats
        if excess_prose > limits.MAX_NON_DATA_LINES and len(kinds) > limits.MAX_NON_DATA_LINES:
            break
    if excess_prose > limits.MAX_NON_DATA_LINES:
        raise HopcliError("it is mostly words; give rows of 1 and -1, or an image")
    return list(index_by_line), line_indices, np.array(kinds, np.int8)[line_indices]


def _classify_line(line: str, dialect: Dialect) -> LineKind:
    """Return the kind of `line`, judged without its neighbors."""
    if _TAG.match(line):
        return LineKind.TAG
    if not line.strip(" " if dialect.is_sparse else " \t"):
        return LineKind.BLANK
    if dialect.is_comment(line):
        return LineKind.COMMENT
    is_long = len(line) > _SAMPLE_CHARACTERS
    cells = dialect.split_cells(line[:_SAMPLE_CHARACTERS])
    cells = cells[:-1] if is_long else cells  # the last one may be incomplete
    nonempty_cells = [cell for cell in cells if cell.strip()]
    if not nonempty_cells:
        return LineKind.ROW if dialect.is_sparse or is_long else LineKind.BLANK
    if _is_numbered_header(cells, nonempty_cells):
        return LineKind.PROSE
    sample = nonempty_cells[:_SAMPLE_CELLS]
    pixel_count = sum(not math.isnan(dialect.parse_cell(cell)) for cell in sample)
    if not pixel_count and not any(map(str.isalnum, line[:_SAMPLE_CHARACTERS])):  # a separator
        return LineKind.COMMENT if "|" in line else LineKind.BLANK
    is_mostly_pixels = 2 * pixel_count > len(sample)
    is_repetitive = len(sample) > 2 and len(set(sample)) <= 2  # unparsable, but not a title
    is_labeled_pixel = bool(dialect.delimiter) and nonempty_cells[1:] in (["1"], ["-1"])
    return LineKind.ROW if is_mostly_pixels or is_repetitive or is_labeled_pixel else LineKind.PROSE


def _is_numbered_header(cells: list[str], nonempty_cells: list[str]) -> bool:
    """Return whether `cells` are column numbers, possibly with names such as `label` or `index`."""
    integers = [cell for cell in nonempty_cells if cell.strip(' "').isdigit()]
    has_symbols = any(not cell.strip(' "')[:1].isalnum() for cell in nonempty_cells)
    is_wide_enough = len(integers) > 2 or (len(cells) == 3 and not cells[0].strip())
    return is_wide_enough and not has_symbols and is_index_sequence(integers)


def _mark_size_header(
    kinds: Array, lines: list[str], dialect: Dialect, sample: list[list[str]], width: int
) -> dict[int, list[int]]:
    """Mark the lines of integers above the first row as prose, and return them by index.

    Such a line is a row if it has `width` cells like those of the `sample` rows.
    """

    def has_only_pixels(cells: list[str]) -> bool:
        return all(dialect.parse_cell(cell) in PIXEL_VALUES for cell in cells)

    header = {}
    is_content = (kinds == LineKind.ROW) | (kinds == LineKind.PROSE)
    for index in np.flatnonzero(is_content)[:MAX_HEADER_LINES].tolist():
        sizes = parse_sizes(lines[index])
        cells = dialect.split_cells(lines[index])
        is_row = kinds[index] == LineKind.ROW
        if is_row and sizes and has_only_pixels(cells):
            is_row = dialect.is_sparse or 2 * len(cells) >= width
        elif is_row and sizes:
            is_binary = len(sample) > 1 and all(map(has_only_pixels, sample[len(sample) // 2 :]))
            is_row = len(cells) == width and not (
                sizes[1:] if dialect.delimiter == "" else is_binary
            )
        if is_row:
            break
        if sizes:
            header[index] = [size for size in sizes if size > 1]
            kinds[index] = LineKind.PROSE
    return header


def _is_lone_token(line: str, dialect: Dialect, width: int) -> bool:
    """Return whether `line` is one word or number that cannot be a row of `width` cells."""
    token = line.strip(" " if dialect.is_sparse else ' \t,;"')
    if not token.isalnum():
        return False
    if dialect.foreground and not {dialect.foreground, dialect.background} & set(token):
        return dialect.is_sparse or len(token) != width
    return not dialect.is_sparse and 2 * len(dialect.split_cells(token)) < width


def _parse_tag(line: str, dialect: Dialect) -> tuple[str, str]:
    """Return the lowercase name and the unquoted value of a tag `line` such as `# label: 7`."""
    match = _TAG.match(line)
    assert match
    value = match[2].strip()
    if dialect.delimiter:  # a spreadsheet pads the line to the table's width, and may quote it
        value = value.rstrip(dialect.delimiter)
        if line.startswith('"'):
            value = value.removesuffix('"')
    if value.startswith('"'):
        with suppress(ValueError):
            value = json.loads(value)
    return match[1].lower(), value
