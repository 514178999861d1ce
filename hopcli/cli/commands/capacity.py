"""The `hopcli capacity` command."""

from pathlib import Path
from typing import Any

import click

import hopcli
from hopcli.cli import options, values
from hopcli.cli.guard import OutputGuard
from hopcli.cli.outputs import run_experiment, write_plot
from hopcli.cli.render.messages import print_json
from hopcli.engine.rules.registry import SINGLE_LAYER_RULE_NAMES
from hopcli.experiments.capacity import RECALLED_OVERLAP
from hopcli.experiments.runner import ExperimentTable
lazy from hopcli.cli.render.capacity import show_capacity


@click.command()
@options.add_integer_option("--neurons", "Number of neurons.", 200)
@click.option(
    "--stored",
    type=values.ParsedType("COUNTS", values.parse_levels),
    help="Pattern counts: a list or start:stop:step. [default: loads 0.02 to 0.3]",
)
@click.option(
    "--rule",
    type=values.make_rule_list_type(SINGLE_LAYER_RULE_NAMES),
    help="Storage rules to compare; FILE.py:NAME is a custom rule. [default: hebb]",
)
@options.keep_diagonal
@click.option(
    "--noise", type=options.FRACTION, help="Flip each pixel with this probability. [default: 0.1]"
)
@click.option(
    "--temperature", type=options.LEVELS, help="Run stochastic neurons at these temperatures."
)
@options.add_integer_option(
    "--trials", "Minimum number of probes per row. [default: 500, or 100 with --temperature]"
)
@options.max_steps
@options.ties
@options.seed
@options.csv
@options.plot
@options.execution
@options.force
@options.as_json
def capacity(csv: Path | None, plot: Path | None, as_json: bool, **capacity_options: Any) -> None:
    """\b
    Examples:
      hopcli capacity --neurons 1000 --stored 105,138,185,370,610
      hopcli capacity --rule hebb,storkey,mpf --stored 10:150:10 --plot c.pdf
      hopcli capacity --stored 2:30:4 --temperature 0:1.2:0.2 --plot phases.png

    Store random patterns and measure, at each load, the fraction of stable patterns, the one-step
    error rate of their neurons, and the recall rate of noisy probes.
    """
    guard = OutputGuard()
    guard.claim_csv(csv)
    guard.claim_plot(plot)
    table = run_experiment(hopcli.capacity, csv, **capacity_options)

    footer = _format_footer(table)
    write_plot(plot, table.plot, footer)
    if as_json:
        print_json(table)
    else:
        show_capacity(table.rows, footer)


def _format_footer(table: ExperimentTable) -> str:
    """Return the provenance of `table`, and its recall criterion if it reports recall rates."""
    if any(row.temperature for row in table.rows):
        return table.provenance
    criterion = f"recall: overlap {RECALLED_OVERLAP}+ from noise {table.options['noise']:g}"
    return f"{criterion}; {table.provenance}"
