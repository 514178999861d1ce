"""The `hopcli sweep` command."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

import hopcli
from hopcli.cli import options, values
from hopcli.cli.guard import OutputGuard
from hopcli.cli.main import exit_on_failures
from hopcli.cli.outputs import run_experiment, write_plot
from hopcli.cli.render.messages import print_json
from hopcli.engine.dynamics.options import UPDATE_SCHEDULES
from hopcli.engine.rules.registry import SINGLE_LAYER_RULE_NAMES
lazy from hopcli.cli.render.sweep import show_sweep
lazy from hopcli.experiments.runner import ExperimentTable


@click.command()
@options.add_input_options(required=False)
@options.model
@click.option(
    "--rule",
    type=values.make_rule_list_type(SINGLE_LAYER_RULE_NAMES),
    help="Storage rules for the INPUT; FILE.py:NAME is a custom rule. [default: auto]",
)
@options.keep_diagonal
@click.option(
    "--update",
    type=values.make_choice_list_type("update", UPDATE_SCHEDULES),
    help="Update schedules. [default: each rule's]",
)
@options.baseline
@options.add_corruption_options(options.LEVELS, default_noise="0:0.5:0.05")
@options.add_integer_option("--trials", "Number of probes per level.", 1_000)
@options.dynamics
@click.option(
    "--min-recall", type=options.FRACTION, help="Exit with 1 if a network's recall rate is lower."
)
@click.option(
    "--confusion", is_flag=True, help="Also show each row's confusion matrix and per-label rates."
)
@options.csv
@options.plot
@options.execution
@options.force
@options.as_json
def sweep(
    inputs: tuple[str, ...],
    min_recall: float | None,
    confusion: bool,
    csv: Path | None,
    plot: Path | None,
    as_json: bool,
    **sweep_options: Any,
) -> None:
    """\b
    Examples:
      hopcli sweep --rule robust,newhop,hebb --plot rules.pdf
      hopcli sweep my-digits/ --occlude 0.1,0.3 --baseline nearest --csv o.csv
      hopcli sweep --shift 1 --noise 0:0.4:0.05
      hopcli sweep --noise 0.2 --trials 10000 --min-recall 0.95

    Measure the exact recall rate against the corruption level, on the same probes for every row.
    The ceiling is the rate of the optimal decoder. LEVELS is a value or, for one corruption type, a
    list or start:stop:step. The default INPUT is the model's stored patterns, or builtin:digits.
    The rules robust and dense have an input stage, which --raw skips.
    """
    guard = OutputGuard(inputs, sweep_options["model"])
    guard.claim_csv(csv)
    guard.claim_plot(plot)
    table = run_experiment(hopcli.sweep, csv, *inputs, **sweep_options)

    footer = _format_footer(table, sweep_options)
    write_plot(plot, table.plot, footer)
    if as_json:
        print_json(table)
    else:
        show_sweep(table.rows, footer, confusion)
    if min_recall:
        exit_on_failures(
            f"{row.rule} ({row.update}) at {row.damage} {row.level:g}: "
            f"recall {row.rate:.6g} is below {min_recall:g}"
            for row in table.rows
            if not row.baseline and row.rate < min_recall
        )


def _format_footer(table: ExperimentTable, sweep_options: Mapping[str, Any]) -> str:
    """Return the `sweep_options` that apply to every row, and the provenance of `table`."""
    settings = []
    if table.options["fitted"]:
        settings.append("fitted, scored by label")
    if sweep_options["raw"]:
        settings.append("raw")
    if sweep_options["clamp"]:
        settings.append("clamped")
    if temperature := sweep_options["temperature"]:
        prefix = "annealed from " if sweep_options["anneal"] else ""
        settings.append(f"{prefix}T = {temperature:g}")
    settings.append(f"{sweep_options['trials']:,} trials per row")
    return ", ".join([*settings, table.provenance])
