"""The `hopcli ocr` command."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from hopcli.cli import options
from hopcli.cli.guard import OutputGuard
from hopcli.cli.main import EXIT_BAD_INPUT, exit_on_failures, exit_with_code
from hopcli.cli.outputs import write_csv
from hopcli.cli.render.messages import print_json, report_error, show_progress
from hopcli.core import limits
from hopcli.core.errors import HopcliError
from hopcli.core.records import NO_ANSWER
from hopcli.core.validation import INK_CHOICES
from hopcli.recognition.ocr import OcrPipeline, OcrResults, format_answer
lazy from hopcli.cli.render.ocr import show_ocr_results
lazy from hopcli.cli.render.ocr_figure import draw_ocr_panel, encode_ocr_figure

ESCAPED_NEWLINE = r"\n"


@click.command()
@click.argument("images", metavar="IMAGE...", nargs=-1, required=True, type=options.PATH)
@click.option(
    "-m", "--model", type=options.PATH, metavar="MODEL", help="A model from `store --truth`."
)
@options.ocr_constraints
@click.option("--ink", type=click.Choice(INK_CHOICES), help="Foreground polarity of the digits.")
@options.min_confidence
@options.add_expect_option("TEXT", "every image has this text")
@click.option(
    "-q", "--quiet", is_flag=True, help="Print only the text: 12.5, 12.5? if ambiguous, ? for none."
)
@options.csv
@options.add_output_option(
    "--figure", help_text="Draw each character's bounding box and label (.png)."
)
@options.force
@options.as_json
def ocr(
    images: tuple[str, ...],
    expect: str | None,
    quiet: bool,
    csv: Path | None,
    figure: Path | None,
    as_json: bool,
    **ocr_options: Any,
) -> None:
    """\b
    Examples:
      hopcli ocr total.jpg
      hopcli ocr meter.jpg --crop 120,40,480,150 --digits 6 --figure boxes.png
      hopcli ocr sudoku.jpg --grid 9x9
      hopcli ocr receipts/ --csv amounts.csv

    Recognize the numbers in images: printed, handwritten or on a display. They may be anywhere on
    a plain background; for a cluttered image, use --crop. Words and units are ignored.
    """
    if as_json:
        options.reject_options(["quiet"], "and --json both write to standard output; choose one")
    guard = OutputGuard(images, ocr_options["model"], images_only=True)
    guard.claim_csv(csv)
    guard.claim_file(figure, [".png"])
    recognizer = OcrPipeline.from_options(**ocr_options)
    sources = guard.sources
    if figure:
        limits.check_limit(
            len(sources), limits.MAX_FIGURE_INPUTS, "images in a figure", "give fewer"
        )
    is_batch = len(sources) > 1
    is_grid = bool(recognizer.grid)

    errors: list[HopcliError] = []
    results = OcrResults()
    panels = []
    answers = []

    def record_error(error: HopcliError) -> None:
        errors.append(error)
        answers.append(NO_ANSWER)

    with show_progress("ocr", enabled=is_batch) as progress:
        for image, result in recognizer.read_images(sources, record_error, progress):
            results.append(result)
            answers.append(format_answer(result))
            if figure:
                panels.append(draw_ocr_panel(image, result, recognizer.min_confidence, is_grid))
    for error in errors:
        report_error(error)

    with guard.write_together():
        if figure and panels:
            guard.write_file(figure, encode_ocr_figure(panels))
        write_csv(csv, results.rows)
    if as_json:
        print_json({"model": recognizer.model.name}, results=iter(results))
    elif quiet:
        newline = ESCAPED_NEWLINE if is_batch else "\n"  # A batch prints one line per image.
        sys.stdout.writelines(answer.replace("\n", newline) + "\n" for answer in answers)
    elif results:
        show_ocr_results(results, recognizer.grid, recognizer.min_confidence, recognizer.digits)
    if errors:
        exit_with_code(EXIT_BAD_INPUT)
    if expect is not None:
        exit_on_failures(_iter_mismatches(results, expect))


def _iter_mismatches(results: OcrResults, expected_text: str) -> Iterator[str]:
    """Yield a message for each of `results` that has a doubt or differs from `expected_text`."""
    unescaped_text = expected_text.replace(ESCAPED_NEWLINE, "\n")
    for result in results:
        if result.text != unescaped_text or result.doubt:
            doubt = f" ({result.doubt})" if result.doubt else ""
            yield f"{result.source}: expected {expected_text}, got {format_answer(result)}{doubt}"
