"""The `hopcli corrupt` command."""

import sys
from typing import Any

import click

from hopcli.api.corrupt_inputs import corrupt_inputs
from hopcli.cli import options
from hopcli.cli.guard import OutputGuard
from hopcli.cli.outputs import PatternOutput
from hopcli.cli.render.messages import print_json, print_to_stderr
from hopcli.corruption.sampling import CORRUPTION_KINDS, DEFAULT_NOISE
from hopcli.formats.writers import format_patterns_text, iter_pattern_records
lazy from hopcli.cli.render.bitmaps import show_corrupted_patterns


@click.command()
@options.add_input_options()
@options.add_corruption_options(options.NUMBER, default_noise=str(DEFAULT_NOISE))
@options.add_integer_option("--count", "Number of copies of each pattern.", 1)
@options.add_integer_option(
    "--seed", "Random seed. [default: a new seed, which is reported; 0 for random:P]"
)
@options.add_pattern_output_options("the corrupted patterns")
@options.force
@options.as_json
def corrupt(
    inputs: tuple[str, ...],
    seed: int | None,
    output: str | None,
    format: str | None,
    as_json: bool,
    **corrupt_options: Any,
) -> None:
    """\b
    Examples:
      hopcli corrupt builtin:digits/3 --noise 0.2 --seed 1 -o noisy.png
      hopcli corrupt builtin:digits/7 --flips 10 | hopcli recall - --expect 7
      hopcli corrupt builtin:digits --occlude 0.3 --count 100 -o probes.csv

    Corrupt patterns and keep their labels. Corruption types apply in the order rotate, scale,
    shift, occlude, fill, erase, noise or flips, mask. Without -o, the patterns are drawn on a
    terminal or written to a pipe as text.
    """
    levels = {kind: corrupt_options.pop(kind) for kind in CORRUPTION_KINDS}
    guard = OutputGuard(inputs)
    pattern_output = PatternOutput(output, format)
    pattern_output.claim_destination(guard, as_json)
    result = corrupt_inputs(inputs, levels, seed=seed, **corrupt_options)
    if seed is None:
        print_to_stderr(f"seed {result.seed}")

    pattern_output.write([result.corrupted], guard)
    if as_json:
        print_json(result.summarize_corruption(), patterns=iter_pattern_records(result.corrupted))
    elif output is None and sys.stdout.isatty():
        show_corrupted_patterns(result.corrupted, result.original_pixels)
    elif output is None:
        sys.stdout.write(format_patterns_text(result.corrupted))
