"""The command `hopcli energy`."""

from pathlib import Path
from typing import Any

import click

from hopcli.api.energy import compute_energies
from hopcli.cli import options
from hopcli.cli.guard import OutputGuard
from hopcli.cli.outputs import write_plot
from hopcli.cli.render.messages import print_json, warn_if_asymmetric
from hopcli.core.errors import HopcliError
lazy from hopcli.cli.render.energy import show_energies


@click.command()
@options.add_input_options(required=False)
@options.model
@options.update
@options.dynamics
@options.trajectory
@click.option(
    "--all-states", is_flag=True, help="List every state of a network of up to 20 neurons."
)
@options.plot
@options.force
@options.as_json
def energy(
    inputs: tuple[str, ...],
    model: str | None,
    trajectory: bool,
    all_states: bool,
    plot: Path | None,
    as_json: bool,
    **recall_options: Any,
) -> None:
    """\b
    Examples:
      hopcli energy noisy.png -m digits.npz --trajectory
      hopcli energy probes/ --plot energy.pdf
      hopcli energy -m three.npz --all-states

    Show each input's energy beside the stored patterns', and how it decreases during a recall.
    """
    if bool(inputs) == all_states or (all_states and model is None):
        raise HopcliError("give either INPUT, or --all-states with -m MODEL")
    runs_network = trajectory or (plot is not None and not all_states)
    if not runs_network:
        reason = "applies only when the network runs; add --trajectory, or omit it"
        options.reject_options(options.RUN_OPTION_NAMES, reason)
        if recall_options["update"] != "continuous":  # which has its own energy function
            options.reject_options(["update"], reason)
    OutputGuard(inputs, model).claim_plot(plot)
    result = compute_energies(
        *inputs,
        model=model,
        all_states=all_states,
        trajectory=runs_network,
        **recall_options,
    )
    warn_if_asymmetric(*result.recall_result.models)

    write_plot(plot, result.plot)
    if as_json:
        print_json(result.metadata, results=result.iter_results(trajectory))
    else:
        show_energies(result, show_trajectories=trajectory)
