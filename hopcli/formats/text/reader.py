"""Read patterns from text. Every form is reduced to rows of cells, which are parsed alike."""

import json
import math
import re
from dataclasses import replace
from functools import partial
from itertools import chain, combinations, islice, takewhile

import numpy as np

from hopcli.core import limits
from hopcli.core.arrays import Array, Shape
from hopcli.core.errors import HopcliError
from hopcli.formats.raw import MIN_GRAY_LEVELS, RawPatterns, ReadHints, convert_to_pixels
from hopcli.formats.table_shape import MAX_SHORT_VECTOR_SIZE, arrange_patterns
from hopcli.formats.text.blocks import Blocks, split_blocks
from hopcli.formats.text.brackets import iter_literal_lines, normalize_literals
from hopcli.formats.text.columns import ColumnLayout, count_one_hot_columns, detect_column_layout
from hopcli.formats.text.dialect import Dialect
from hopcli.formats.text.lines import join_multiline_cells, split_labeled_drawings
from hopcli.formats.text.size_header import check_header, find_header_shape, parse_sizes
from hopcli.formats.text.sparse import check_empty_cells, restore_background
from hopcli.formats.text.table import format_cell_location, parse_table, split_table

SAMPLE_LINES = 200  # from which the dialect and the column layout are detected
SAMPLE_LINE_LENGTH = 2_000

# Line endings, the DOS end-of-file marker, byte order marks and zero-width spaces, in this order.
_REPLACEMENTS = frozendict(
    {"\r\r\n": "\n", "\r\n": "\n", "\r": "\n", "\x1a": "", "\ufeff": "", "\u200b": ""}
)
_TYPOGRAPHIC_MINUS = re.compile(r"[−–—‐‑－](?=\d)")
_TYPOGRAPHIC_SPACE = re.compile(r"[\u00a0\u2009\u202f\u3000]")


def decode_text(data: bytes) -> str:
    """Decode `data` as UTF-8, UTF-16 or UTF-32, with invalid bytes escaped and LF line endings."""
    text = data.decode(json.detect_encoding(data), "backslashreplace")
    for sequence, replacement in _REPLACEMENTS.items():
        if sequence[0] in text:
            text = text.replace(sequence, replacement)
    return text


def normalize_typography(text: str) -> str:
    """Replace a word processor's minus signs, spaces and commas in `text` with ASCII ones."""
    if text.isascii():
        return text
    return _TYPOGRAPHIC_MINUS.sub("-", _TYPOGRAPHIC_SPACE.sub(" ", text)).replace("，", ",")


def read_text(text: str, hints: ReadHints) -> RawPatterns:
    """Parse the patterns and labels in `text`, using `hints` to resolve their shape."""
    lines, line_numbers = _split_lines(text)
    dialect = _detect_dialect(lines, line_numbers)
    blocks = split_blocks(lines, line_numbers, dialect)
    if not blocks.start_rows:
        first_line = next((line.strip() for line in lines if line.strip()), "")
        hint = "save it as UTF-8" if "\\x" in first_line else "give rows of 1 and -1, or an image"
        raise HopcliError(f"there is no pattern in it, and it starts {first_line[:20]!r}; {hint}")
    sizes = list(chain.from_iterable(blocks.size_header.values()))
    if dialect.is_sparse:
        shape = hints.shape or blocks.shape
        blocks = restore_background(blocks, lines, line_numbers, dialect, shape, sizes)

    layout = _detect_layout(blocks, dialect, hints.shape, sizes)
    dtype = np.float32 if hints.keep_real_values == "never" else np.float64
    table, row_labels = parse_table(blocks, dialect, layout, dtype)
    may_be_one_hot = not row_labels and len(blocks.start_rows) == 1
    if may_be_one_hot and (class_count := count_one_hot_columns(table, hints)):
        row_labels = [str(index) for index in table[:, -class_count:].argmax(axis=1)]
        table = table[:, :-class_count]
        layout = replace(layout, is_flat=True)

    tables, block_labels = split_table(table, blocks, layout, hints.shape)
    if blocks.labels_are_variables and not any(block_labels[1:]):
        block_labels = [None]  # the name of a single variable is not a label
    is_long_vector = len(tables) == 1 and table.size > MAX_SHORT_VECTOR_SIZE and 1 in table.shape
    is_labeled = any(block_labels) and not hints.shape and not is_long_vector
    # Unlike `unique`, `unique_counts` does not import numpy.ma.
    level_count = len(np.unique_counts(np.nan_to_num(table[:SAMPLE_LINES])).values)
    if not dialect.is_sparse and not layout.is_flat:
        check_empty_cells(tables, blocks, dialect, hints.shape)
    header_shape = find_header_shape(sizes, tables, hints.shape)
    patterns = arrange_patterns(
        tables,
        hints,
        stated_shape=blocks.shape or layout.shape or header_shape,
        one_per_table=layout.is_flat or is_labeled,
        is_dataset=layout.is_flat or level_count >= MIN_GRAY_LEVELS,
    )
    limits.check_patterns(len(patterns), patterns[0].size)
    labels: list[str | None] = list(row_labels)
    if len(labels) != len(patterns):  # a block's label applies to every pattern in it
        repeats, remainder = divmod(len(patterns), len(block_labels))
        repeated_labels = [label for label in block_labels for _ in range(repeats)]
        labels = [None] * len(patterns) if remainder else repeated_labels
    is_size = blocks.title in {str(size) for size in (1, *patterns.shape, patterns.size)}
    if blocks.title and labels == [None] and not is_size:
        labels = [blocks.title]
        blocks.remove_size_line(blocks.title)
    if not header_shape:
        check_header(blocks.size_header, patterns, blocks.shape or hints.shape)
    locate = partial(format_cell_location, blocks, layout, table.shape[1])
    return convert_to_pixels(patterns, labels, hints, locate)


def _split_lines(text: str) -> tuple[list[str], Array]:
    """Check `text` against the size limits, and return its normalized lines and their numbers."""
    if "\0" in text:
        raise HopcliError("unsupported file format; save it as text, CSV, PNG or .npy")
    line_count = text.count("\n")
    limits.check_limit(line_count, limits.MAX_LINES, "lines", "split the file")
    if line_count > limits.MAX_PATTERNS:
        limits.check_limit(text.count("\n\n"), limits.MAX_PATTERNS, "patterns", "split the file")

    text = normalize_typography(text)
    if code := normalize_literals(text):
        numbers, rows = zip((1, ""), *iter_literal_lines(code), strict=True)
        return list(rows), np.array(numbers)
    lines = text.removesuffix("\n").split("\n")
    longest = max(map(len, lines))
    limits.check_limit(longest, limits.MAX_LINE_LENGTH, "characters in a line", "split the line")
    line_numbers = np.arange(1, len(lines) + 1)
    if '"' in text:
        lines, line_numbers = join_multiline_cells(lines, line_numbers)
    return split_labeled_drawings(lines, line_numbers)


def _detect_dialect(lines: list[str], line_numbers: Array) -> Dialect:
    """Detect the dialect from the first `lines`, except for those that may be a size header."""
    indices = islice((index for index, line in enumerate(lines) if line.strip()), SAMPLE_LINES)
    sample = [(int(line_numbers[index]), lines[index][:SAMPLE_LINE_LENGTH]) for index in indices]
    header = list(takewhile(lambda item: parse_sizes(item[1]), sample))
    body = sample[len(header) :]
    symbols = set("".join(line for _, line in body))
    if symbols & {"0", "1"}:
        body = [item for item in header if re.fullmatch("[01]+|[1 ]+", item[1])] + body
    return Dialect.from_lines(dict(body or sample))


def _detect_layout(
    blocks: Blocks, dialect: Dialect, shape: Shape | None, sizes: list[int]
) -> ColumnLayout:
    """Detect the roles of the columns from the first of the `blocks` and the header's `sizes`."""
    if dialect.delimiter == "":
        return ColumnLayout(slice(0, None))
    line_indices = blocks.line_indices[: blocks.heights[0]]
    # The top of a sorted file shows only one class, so the rest is sampled too.
    stride = max(len(line_indices) // SAMPLE_LINES, 1)
    sample = (*line_indices[:SAMPLE_LINES], *line_indices[SAMPLE_LINES::stride])
    rows = [dialect.split_cells(blocks.distinct_lines[index]) for index in sample]
    header = dialect.split_cells(blocks.header) if blocks.header else []
    pattern_size = math.prod(shape) if shape else None
    header_sizes = {*sizes, *map(math.prod, combinations(sizes, 2))}
    if len(rows[0]) - 1 in header_sizes and len(rows[0]) not in header_sizes and sizes[1:]:
        pattern_size = len(rows[0]) - 1
    return detect_column_layout(rows, header, dialect, pattern_size)
