"""Render the results of `ocr` in the terminal."""

from collections.abc import Sequence
from itertools import batched

from hopcli.cli.render import terminal
from hopcli.cli.render.terminal import (
    BOLD,
    DIM,
    FAILURE,
    SUCCESS,
    WARNING,
    Block,
    Cell,
    Line,
    render_table,
    render_text,
    select_glyphs,
    truncate_start,
)
from hopcli.core.arrays import Shape
from hopcli.core.records import NO_ANSWER, Record
from hopcli.core.text import format_confidence

# The (rows, columns) of a sudoku's boxes, by the side of the sudoku.
SUDOKU_BOX_SHAPES = frozendict({4: (2, 2), 6: (2, 3), 8: (2, 4), 9: (3, 3), 12: (3, 4), 16: (4, 4)})
# The fractions of the screen's width that two columns of the result table may take.
SOURCE_WIDTH_FRACTION = 0.37
TEXT_WIDTH_FRACTION = 1 / 3
MIN_SOURCE_WIDTH = 16


def show_ocr_results(
    results: Sequence[Record], grid: Shape | None, min_confidence: float, digit_count: int | None
) -> None:
    """Print `results` as grids, as one table if there are several short texts, or one by one.

    `grid`, `min_confidence` and `digit_count` are the options that they were recognized with.
    """
    screen_width, _ = terminal.get_screen_size()
    max_line_length = max(
        len(line) for result in results for line in (result.text or "").split("\n")
    )
    is_batch = len(results) > 1
    if is_batch and not grid and max_line_length <= screen_width * TEXT_WIDTH_FRACTION:
        summary = terminal.render_counts("image", (result.doubt or "read" for result in results))
        terminal.print_blocks(_render_result_table(results, min_confidence), [summary])
        return

    blocks = []
    for result in results:
        if grid:
            block = [render_text(result.source, BOLD), *_render_grid(result, grid, min_confidence)]
        else:
            block = [render_text(result.source, DIM)] if is_batch else []
            if result.text:
                block += _render_numbers(result, min_confidence)
        blocks.append(block + _render_status(result, min_confidence, grid, digit_count))
    terminal.print_blocks(*blocks)


def _render_result_table(results: Sequence[Record], min_confidence: float) -> Block:
    """Render a table with a row for each line of text in `results`."""
    screen_width, _ = terminal.get_screen_size()
    source_width = max(screen_width * SOURCE_WIDTH_FRACTION, MIN_SOURCE_WIDTH)
    rows: list[list[Cell]] = []
    for result in results:
        first_line, *other_lines = _render_numbers(result, min_confidence)
        source = truncate_start(result.source, source_width)
        rows.append([source, first_line, format_confidence(result.confidence), result.doubt or ""])
        rows += [["", line, "", ""] for line in other_lines]
    return render_table(["image", "text", "confidence", "doubt"], rows, "<<><")


def _render_numbers(result: Record, min_confidence: float) -> Block:
    """Render the text of `result`, coloring each number by whether it reaches `min_confidence`."""
    if not result.text:
        return [render_text(NO_ANSWER, FAILURE)]
    confidences = (record.confidence for record in result.numbers)
    lines = []
    for text_line in result.text.split("\n"):
        line: Line = []
        for number_text in text_line.split():
            if line:
                line += render_text(" ")
            color = WARNING if next(confidences) < min_confidence else SUCCESS
            line += render_text(number_text, f"{BOLD} {color}")
        lines.append(line)
    return lines


def _render_status(
    result: Record, min_confidence: float, grid: Shape | None, digit_count: int | None
) -> Block:
    """Render the confidence of `result` and, if it is ambiguous, its least confident item."""
    if not result.text:
        subject = f"number of {digit_count} digits" if digit_count else "number"
        return terminal.wrap_clauses(
            render_text(f"no {subject} was found", FAILURE),
            render_text("for a cluttered image, use --crop"),
        )
    confidence = render_text(f"confidence {format_confidence(result.confidence)}", DIM)
    if not result.doubt:
        return [confidence]

    items = result.numbers if len(result.numbers) > 1 else result.characters
    index, item = min(enumerate(items), key=lambda pair: pair[1].confidence)
    clauses = [confidence, render_text("ambiguous", WARNING)]
    if item.confidence < min_confidence:
        if grid:
            row, column = divmod(index, grid[1])
            location = f"row {row + 1}, column {column + 1}"
        else:
            location = repr(item.text)
        clauses.append(render_text(f"lowest at {location} ({format_confidence(item.confidence)})"))
    return terminal.wrap_clauses(*clauses)


def _render_grid(result: Record, shape: Shape, min_confidence: float) -> Block:
    """Render the cells of `result` in a frame, divided into boxes if `shape` is a sudoku's."""
    row_count, column_count = shape
    is_square = row_count == column_count
    box_height, box_width = SUDOKU_BOX_SHAPES.get(row_count, shape) if is_square else shape
    vertical_border = render_text(select_glyphs("│", "|"), DIM) + render_text(" ")
    box_edges = [select_glyphs("─", "-") * (2 * box_width + 1)] * (column_count // box_width)

    def render_horizontal_border(junctions: str) -> Line:
        left, middle, right = list(select_glyphs(junctions, "+++"))
        return render_text(left + middle.join(box_edges) + right, DIM)

    lines = []
    for row, row_cells in enumerate(batched(result.characters, column_count, strict=True)):
        if row % box_height == 0:
            lines.append(render_horizontal_border("├┼┤" if row else "┌┬┐"))
        line = list(vertical_border)
        for box_cells in batched(row_cells, box_width, strict=True):
            for cell in box_cells:
                line += _render_grid_cell(cell, min_confidence)
            line += vertical_border
        lines.append(line)
    return [*lines, render_horizontal_border("└┴┘")]


def _render_grid_cell(cell: Record, min_confidence: float) -> Line:
    """Render `cell` in two columns, the second of which is "?" below `min_confidence`."""
    if cell.confidence < min_confidence:
        return render_text(cell.text + NO_ANSWER, WARNING)
    return render_text(cell.text + " ", BOLD if cell.text.isdigit() else DIM)
