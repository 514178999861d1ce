"""Render the results of `hopcli demo` in the terminal."""

from hopcli.api.demo import DemoResult
from hopcli.cli.render import terminal
from hopcli.cli.render.bitmaps import render_bitmap
from hopcli.cli.render.recall import render_headers
from hopcli.cli.render.terminal import BOLD, DIM, FAILURE, SUCCESS, Block, render_text, wrap_blocks
from hopcli.core.records import NO_ANSWER

ROW_NAMES = ("stored", "corrupted", "recalled")
WIDE_TERMINAL_WIDTH = 120
FULL_DIGIT_WIDTH = 10
COMPACT_DIGIT_WIDTH = 5  # two pixels to a character, which needs Unicode blocks


def show_demo(demo: DemoResult) -> None:
    """Print each digit of `demo` as a column: stored, corrupted and recalled."""
    result = demo.recall_result
    is_correct = demo.is_correct
    # An exact recall from a probe that resembles no digit has no label, but its digit is shown.
    answers = [
        f"{label}{NO_ANSWER}" if is_exact and answer == NO_ANSWER else answer
        for label, answer, is_exact in zip(
            demo.digits.labels, result.answers, is_correct, strict=True
        )
    ]
    has_unicode = bool(terminal.select_glyphs("▀", ""))
    is_compact = has_unicode and terminal.get_width() < WIDE_TERMINAL_WIDTH
    width = COMPACT_DIGIT_WIDTH if is_compact else FULL_DIGIT_WIDTH
    columns = [
        [
            render_text(label, BOLD),
            *render_bitmap(demo.digits.pixels[index], large=False, max_width=width),
            [],
            *render_bitmap(demo.probes.pixels[index], large=False, max_width=width),
            render_text(answers[index], f"{BOLD} {SUCCESS if is_correct[index] else FAILURE}"),
            *render_bitmap(result.states[index], large=False, max_width=width),
        ]
        for index, label in enumerate(demo.digits.labels)
    ]
    row_names = _render_row_names(row_height=len(columns[0]) // len(ROW_NAMES))
    corruption = " and ".join(
        f"{kind} {level:g}" if kind in ("flips", "shift") else f"{level:.0%} {kind}"
        for kind, level in demo.corruption_levels.items()
    )
    score = f"{sum(is_correct)} of {len(is_correct)} digits recalled from {corruption}"
    terminal.print_blocks(
        render_headers(result),
        wrap_blocks([row_names, *columns], gap=2),
        [render_text(score, BOLD)],
    )


def _render_row_names(row_height: int) -> Block:
    """Return a column with each name on the second line of a row of `row_height` lines."""
    padding = [""] * (row_height - 2)
    return [render_text(text, DIM) for name in ROW_NAMES for text in ("", name, *padding)]
