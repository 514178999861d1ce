"""The `hopcli show` command."""

from typing import Any

import click

from hopcli.api.preview import read_pattern_groups
from hopcli.cli import options
from hopcli.cli.guard import OutputGuard
from hopcli.cli.outputs import PatternOutput
from hopcli.cli.render.messages import print_json
from hopcli.formats.writers import iter_pattern_records
lazy from hopcli.cli.render.bitmaps import show_patterns


@click.command()
@options.add_input_options()
@click.option("--fit", type=options.SHAPE, help="Normalize the foreground as `store --fit` does.")
@options.seed
@options.add_pattern_output_options("the patterns")
@options.force
@options.as_json
def show(
    inputs: tuple[str, ...],
    output: str | None,
    format: str | None,
    as_json: bool,
    **input_options: Any,
) -> None:
    """\b
    Examples:
      hopcli show builtin:letters
      hopcli show sheet.csv --shape 10x10 --select 1-3
      hopcli show builtin:digits -o images/ --format png

    Display patterns as hopcli reads them, or convert them to another format with -o.
    """
    guard = OutputGuard(inputs)
    pattern_output = PatternOutput(output, format)
    pattern_output.claim_destination(guard, as_json)
    groups = read_pattern_groups(inputs, **input_options)

    pattern_output.write(groups, guard)
    if as_json:
        print_json({}, patterns=iter_pattern_records(*groups))
    elif output is None:
        show_patterns(groups)
