"""Lay out styled text on the terminal. User-supplied text is never interpreted as markup."""

import math
import os
import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import zip_longest

from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.segment import Segment, Segments
from rich.style import Style

from hopcli.cli.streams import get_legacy_locale_encoding
from hopcli.core.text import escape_control_characters, format_count

type Line = list[Segment]
type Block = list[Line]
type Cell = str | Line  # A table cell: plain or styled text.

# Styles, in rich's syntax. The empty string is the terminal's default.
SUCCESS = "green"
FAILURE = "red"
WARNING = "yellow"
DIM = "dim"
BOLD = "bold"
ACCENT = "cyan"

BLOCK_GAP = 3  # The default number of spaces between adjacent blocks.
COLUMN_GAP = 2  # The number of spaces between table columns.
MIN_TRUNCATED_COLUMN_WIDTH = 4

measure_line = Segment.get_line_length  # Returns the width of a Line in terminal columns.


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Let `main` choose the exit code. rich would exit with 1, which means a failed check."""
        raise BrokenPipeError


def get_console(stderr: bool = False) -> Console:
    """Return the console of the current stdout, or of the current stderr if `stderr` is true."""
    return _get_stream_console(sys.stderr if stderr else sys.stdout)


@cache
def _get_stream_console(stream: object) -> Console:
    return _Console(stderr=stream is sys.stderr)


def get_width() -> int:
    """Return the width of the terminal in columns, which is finite even for a pipe."""
    return get_console().width


def get_screen_size() -> tuple[float, float]:
    """Return the numbers of columns and lines that output must fit.

    For a pipe they are infinite, unless the environment sets COLUMNS or LINES.
    """
    console = get_console()
    size = console.size
    is_terminal = console.file.isatty()
    columns = size.width if is_terminal or "COLUMNS" in os.environ else math.inf
    lines = size.height if is_terminal or "LINES" in os.environ else math.inf
    return columns, lines


def supports_unicode() -> bool:
    """Return whether the encodings of stdout and the locale have block characters."""
    return get_console().encoding.startswith("utf") and not get_legacy_locale_encoding()


def select_glyphs(unicode_text: str, ascii_text: str) -> str:
    """Return `unicode_text` if stdout can encode it, and otherwise `ascii_text`."""
    return unicode_text if supports_unicode() else ascii_text


def render_text(text: str, style: str = "") -> Line:
    """Return `text` as a line in `style`, with its control characters escaped."""
    return [Segment(escape_control_characters(text), Style.parse(style) if style else None)]


def print_blocks(*blocks: Block) -> None:
    """Print the nonempty `blocks`, separated by blank lines."""
    segments: list[Segment] = []
    for block in filter(None, blocks):
        if segments:
            segments.append(Segment.line())
        for line in block:
            segments += [*_strip_trailing_blanks(line), Segment.line()]
    get_console().print(Segments(segments), crop=False)


def join_horizontally(blocks: Sequence[Block], gap: int = BLOCK_GAP) -> Block:
    """Place `blocks` side by side, aligned at the top and `gap` columns apart."""
    padded_widths = [max(map(measure_line, block), default=0) + gap for block in blocks]
    return [
        [
            segment
            for line, padded_width in zip(lines, padded_widths, strict=True)
            for segment in Segment.adjust_line_length(line, padded_width)
        ]
        for lines in zip_longest(*blocks, fillvalue=render_text(""))
    ]


def wrap_blocks(blocks: Iterable[Block], gap: int = BLOCK_GAP) -> Block:
    """Place `blocks` side by side, `gap` columns apart, and wrap at the terminal's width."""
    rows: list[list[Block]] = []
    remaining_width = 0
    for block in blocks:
        block_width = max(map(measure_line, block))
        if not rows or block_width > remaining_width:
            rows.append([])
            remaining_width = get_width()
        rows[-1].append(block)
        remaining_width -= block_width + gap
    lines: Block = []
    for row in rows:
        if lines:
            lines.append([])
        lines += join_horizontally(row, gap)
    return lines


def render_table(header: Sequence[str], rows: Iterable[Sequence[Cell]], alignments: str) -> Block:
    """Lay out `rows` under `header`. `alignments` has < (left) or > (right) for each column.

    If the table is wider than the screen, long cells are truncated, and the columns that still do
    not fit continue below, with the first column repeated.
    """
    screen_width, _ = get_screen_size()
    cell_rows = [[render_text(name, DIM) for name in header]]
    cell_rows += [
        [render_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows
    ]
    cell_widths = [[measure_line(cell) for cell in row] for row in cell_rows]
    column_widths = [max(column) for column in zip(*cell_widths, strict=True)]
    if sum(column_widths) + COLUMN_GAP * (len(column_widths) - 1) > screen_width:
        # Any two columns of this width fit side by side.
        max_width = max((int(screen_width) - COLUMN_GAP) // 2, MIN_TRUNCATED_COLUMN_WIDTH)
        cell_rows = [[_truncate_cell(cell, max_width) for cell in row] for row in cell_rows]
        cell_widths = [[measure_line(cell) for cell in row] for row in cell_rows]
        column_widths = [min(column_width, max_width) for column_width in column_widths]

    lines: Block = []
    for columns in _group_columns(column_widths, screen_width):
        if lines:
            lines.append([])
        for row, row_widths in zip(cell_rows, cell_widths, strict=True):
            line: Line = []
            for column in columns:
                padding = column_widths[column] - row_widths[column]
                left_padding = padding if alignments[column] == ">" else 0
                right_padding = padding - left_padding + COLUMN_GAP
                line += [Segment(" " * left_padding), *row[column], Segment(" " * right_padding)]
            lines.append(line)
    return lines


def wrap_clauses(*clauses: Line) -> Block:
    """Join the nonempty `clauses` with semicolons, and wrap between them at the screen's width."""
    screen_width, _ = get_screen_size()
    separator = render_text("; ")
    lines = [clauses[0]]
    for clause in filter(measure_line, clauses[1:]):
        joined_line = lines[-1] + separator + clause
        if measure_line(joined_line) < screen_width:
            lines[-1] = joined_line
        else:
            lines[-1] = lines[-1] + render_text(";")
            lines.append(clause)
    return lines


def truncate_start(text: str, max_width: float) -> str:
    """Truncate `text` to `max_width` columns. The start is dropped: a path's end identifies it."""
    text = escape_control_characters(text)
    if cell_len(text) <= max_width:
        return text
    suffix = set_cell_size(text[::-1], int(max_width) - 1)[::-1]
    return select_glyphs("…", "~") + suffix


def format_number(value: float) -> str:
    """Format `value` to six significant digits, or as an integer from 1e6 up to 1e12."""
    if 1e6 <= abs(value) < 1e12:
        return f"{value:.0f}"
    return f"{round(value, 10):z.6g}"


def format_percent(fraction: float | None) -> str:
    """Format `fraction` as a percentage, and None as a dash."""
    return "-" if fraction is None else f"{100 * fraction:.1f}%"


def format_interval(low: float, high: float) -> str:
    """Format the fractions `low` and `high` as a range of percentages."""
    return f"{100 * low:.1f}-{100 * high:.1f}"


def render_omitted_count(omitted_count: int, hint: str = "") -> Block:
    """Return the last line of a truncated list, or nothing if `omitted_count` is not positive."""
    if omitted_count <= 0:
        return []
    text = f"and {omitted_count:,} more"
    return [render_text(f"{text}; {hint}" if hint else text, DIM)]


def render_counts(noun: str, categories: Iterable[str]) -> Line:
    """Count the items, called `noun`, by their `categories`: "3 images: 2 read, 1 no-match"."""
    counts = Counter(categories)
    breakdown = ", ".join(f"{count:,} {category}" for category, count in counts.most_common())
    return render_text(f"{format_count(counts.total(), noun)}: {breakdown}", BOLD)


def _group_columns(column_widths: Sequence[int], max_width: float) -> list[list[int]]:
    """Split the column indices into groups that fit `max_width` and each start with column 0."""
    groups = [[0]]
    for column in range(1, len(column_widths)):
        used_width = sum(column_widths[index] + COLUMN_GAP for index in groups[-1])
        if used_width + column_widths[column] > max_width and len(groups[-1]) > 1:
            groups.append([0])
        groups[-1].append(column)
    return groups


def _truncate_cell(cell: Line, max_width: int) -> Line:
    """Truncate `cell` to `max_width` columns, in the style of its first segment."""
    if measure_line(cell) <= max_width:
        return cell
    text = "".join(segment.text for segment in cell)
    return [Segment(truncate_start(text, max_width), cell[0].style)]


def _strip_trailing_blanks(line: Line) -> Line:
    """Return `line` without the whitespace-only segments at its end."""
    end = len(line)
    while end and not line[end - 1].text.strip():
        end -= 1
    return line[:end]
