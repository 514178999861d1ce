"""The command `hopcli recall`."""

from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import click

import hopcli
from hopcli.api.result import RecallResult
from hopcli.cli import options
from hopcli.cli.guard import FIGURE_SUFFIXES, OutputGuard
from hopcli.cli.main import EXIT_BAD_INPUT, exit_on_failures, exit_with_code
from hopcli.cli.outputs import PatternOutput, write_csv, write_figure, write_plot
from hopcli.cli.render.messages import print_json, print_to_stderr, report_error, warn_if_asymmetric
from hopcli.core.errors import HopcliError
from hopcli.core.records import NO_ANSWER
from hopcli.core.text import escape_control_characters
from hopcli.formats.model_file import READER_MODEL
from hopcli.formats.sources import Source
lazy from hopcli.cli.render.recall import show_recall


@click.command()
@options.add_input_options()
@options.model
@options.update
@options.dynamics
@options.min_confidence
@click.option(
    "--reverse", is_flag=True, help="Treat every probe as a target of a bidirectional memory."
)
@options.trajectory
@options.add_expect_option("LABEL", "every input gets this label")
@click.option(
    "-q", "--quiet", is_flag=True, help="Print labels only: 8, 8? if ambiguous, ? for none."
)
@options.add_pattern_output_options("the recalled bitmaps")
@options.csv
@options.figure
@options.add_output_option(
    "--plot", help_text="Plot the overlaps at each step: .png, .svg or .pdf."
)
@options.jobs
@options.force
@options.as_json
def recall(
    inputs: tuple[str, ...],
    trajectory: bool,
    expect: str | None,
    quiet: bool,
    output: str | None,
    format: str | None,
    csv: Path | None,
    figure: Path | None,
    plot: Path | None,
    as_json: bool,
    model: str | None,
    **recall_options: Any,
) -> None:
    """\b
    Examples:
      hopcli recall noisy.png -m digits.npz --trajectory
      hopcli corrupt builtin:digits/8 --occlude 0.5 --shift 1 | hopcli recall -
      hopcli recall photo.jpg
      hopcli recall probes/ --csv results.csv
      hopcli corrupt builtin:digits/7 --flips 10 | hopcli recall - --expect 7

    Run the network from each input, and show its final state. Without -m, an input that is
    probably the built-in font goes to builtin:digits, and any other goes to builtin:reader.
    """
    if as_json:
        options.reject_options(["quiet"], "and --json both write to standard output; choose one")
    if (quiet or output == "-") and not figure:
        options.reject_options(["trajectory"], "is not shown with -q or -o -; omit one of them")
    guard = OutputGuard(inputs, model)
    pattern_output = PatternOutput(output, format)
    pattern_output.claim_destination(guard, as_json or quiet)
    guard.claim_csv(csv)
    guard.claim_file(figure, FIGURE_SUFFIXES)
    guard.claim_plot(plot)

    errors: list[HopcliError] = []
    is_animated = figure is not None and figure.suffix.lower() == ".gif"
    result = hopcli.recall(
        *inputs,
        model=model,
        trajectory=trajectory or is_animated,
        on_error=None if recall_options["select"] else errors.append,
        **recall_options,
    )
    for error in errors:
        report_error(error)
    warn_if_asymmetric(*result.models)

    if len(result):
        with guard.write_together():
            write_figure(figure, result, strip=trajectory)
            write_plot(plot, result.plot)
            if csv:
                write_csv(csv, result.rows)
            if output is not None:
                pattern_output.write(list(result.iter_final_patterns()), guard)
    if quiet:
        if model is None and any(batch.model.name == READER_MODEL for batch in result.batches):
            print_to_stderr(f"read with {READER_MODEL}")
        answers = _iter_aligned_answers(result, guard.sources) if errors else result.answers
        print("\n".join(map(escape_control_characters, answers)))
    elif len(result) and as_json:
        print_json(result.metadata, results=result.iter_results(trajectory))
    elif len(result) and output != "-":
        show_recall(result, show_trajectories=trajectory)
    if not as_json and any(
        NO_ANSWER in batch.nearest for batch in result.batches if batch.model.converts_arrays
    ):
        print_to_stderr("An input is not a single digit. To read several digits, use `hopcli ocr`.")
    if errors:
        exit_with_code(EXIT_BAD_INPUT)
    if expect is not None:
        exit_on_failures(
            f"{row.source}: expected {expect}, got {answer} ({row.doubt or row.outcome})"
            for row, answer in zip(result.rows, result.answers, strict=True)
            if row.label != expect or row.doubt
        )


def _iter_aligned_answers(result: RecallResult, sources: Sequence[Source]) -> Iterator[str]:
    """Yield the answers of `result`, and `NO_ANSWER` for each of `sources` that has no probe."""
    remaining = deque(zip(result.sources, result.answers, strict=True))
    for source in sources:
        if remaining and remaining[0][0] == source.name:
            yield remaining.popleft()[1]
            continue
        probe_count = 0
        while remaining and remaining[0][0] == f"{source.name}#{probe_count + 1}":
            probe_count += 1
            yield remaining.popleft()[1]
        if not (probe_count or source.is_optional):
            yield NO_ANSWER
