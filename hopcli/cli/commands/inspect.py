"""The `hopcli inspect` command."""

from pathlib import Path
from typing import Any

import click

from hopcli.api.loading import resolve_model
from hopcli.api.model import Model
from hopcli.api.weights import build_weights_table
from hopcli.cli import options
from hopcli.cli.guard import OutputGuard
from hopcli.cli.outputs import write_plot
from hopcli.cli.render.messages import (
    print_json,
    print_to_stderr,
    show_progress,
    warn_if_asymmetric,
)
from hopcli.core import limits
from hopcli.core.errors import HopcliError
from hopcli.engine.dynamics.options import UPDATE_SCHEDULES
from hopcli.experiments.inspection import DEFAULT_SAMPLE_COUNT, inspect_model
from hopcli.formats import weights_file
from hopcli.formats.model_file import DIGITS_MODEL
lazy from hopcli.cli.render.inspection import show_inspection


@click.command()
@click.argument("positional_model", metavar="[MODEL]", required=False, type=options.PATH)
@options.model
@click.option("--attractors", is_flag=True, help="Find the attractors and their basin sizes.")
@click.option("--basins", is_flag=True, help="Measure each pattern's basin radius, in flips.")
@options.add_integer_option(
    "--samples",
    f"Number of random initial states, above {limits.MAX_ENUMERATED_NEURONS} neurons.",
    DEFAULT_SAMPLE_COUNT,
)
@click.option(
    "--update",
    type=click.Choice(UPDATE_SCHEDULES),
    help="Update schedule. [default: the model's; --attractors replaces random with sequential]",
)
@options.dynamics
@options.add_output_option(
    "-o", "--output", help_text="Export the weights for `store --weights`: .toml or .json."
)
@options.plot
@options.force
@options.as_json
def inspect(
    positional_model: str | None,
    model: str | None,
    basins: bool,
    output: Path | None,
    plot: Path | None,
    as_json: bool,
    **inspect_options: Any,
) -> None:
    """\b
    Examples:
      hopcli inspect -m digits.npz
      hopcli inspect -m three.npz --attractors --basins
      hopcli inspect -m digits.npz -o weights.toml --plot weights.png

    Report a model's stability, margins, closest pairs and weights, and optionally its attractors
    and basins of attraction.
    """
    if positional_model and model:
        raise HopcliError("MODEL and -m both name a model; give one")
    if not inspect_options["attractors"]:
        options.reject_options(["samples"], "applies only to --attractors; add that, or omit it")
    if basins or inspect_options["attractors"]:
        options.reject_options(
            ["plot"], "draws the weights, not attractors or basins; use it in a separate command"
        )
    else:
        options.reject_options(
            [*options.RUN_OPTION_NAMES, "update", "gain", "seed"],
            "applies only when the network runs; add --basins, or omit it",
        )
    model_name = positional_model or model or DIGITS_MODEL
    guard = OutputGuard((), model_name)
    guard.claim_file(output, weights_file.SUFFIXES)
    guard.claim_plot(plot)
    loaded_model = resolve_model(model_name).replace_defaults(ties=inspect_options["ties"])
    warn_if_asymmetric(loaded_model)
    with guard.write_together():
        if output:
            _export_weights(loaded_model, output, guard)
        write_plot(plot, loaded_model.plot)

    with show_progress("basins", enabled=basins) as progress:
        report = inspect_model(loaded_model, basins=basins, progress=progress, **inspect_options)
    if as_json:
        print_json(report)
    else:
        show_inspection(loaded_model, report)


def _export_weights(model: Model, path: Path, guard: OutputGuard) -> None:
    """Write the weights file of `model` to `path`."""
    text = weights_file.format_weights_table(build_weights_table(model), path.suffix.lower())
    guard.write_file(path, text.encode())
    if model.fitted:
        print_to_stderr(
            "A weights file does not record --fit; convert images for it with `show --fit`."
        )
