"""The `hopcli tsp` command."""

from pathlib import Path

import click

import hopcli
from hopcli.cli import options
from hopcli.cli.guard import OutputGuard
from hopcli.cli.main import exit_on_failures
from hopcli.cli.outputs import write_plot
from hopcli.cli.render.messages import print_json, show_progress
lazy from hopcli.cli.render.tour import show_tour


@click.command()
@click.argument("cities", type=options.PATH)
@options.add_integer_option(
    "--restarts", "Number of random restarts. [default: 512, fewer above 13 cities]"
)
@options.seed
@options.plot
@options.force
@options.as_json
def tsp(cities: str, restarts: int | None, seed: int, plot: Path | None, as_json: bool) -> None:
    """\b
    Examples:
      hopcli tsp cities.csv
      hopcli tsp cities.csv --restarts 2000 --plot tour.png

    Find a short closed tour with a Hopfield-Tank network. CITIES is a TSPLIB file, or a table of
    x,y coordinates with an optional header and names. The tour is the network's output, with no
    local search after it.
    """
    guard = OutputGuard((), cities)
    guard.claim_plot(plot)
    with show_progress("restarts") as progress:
        result = hopcli.tsp(cities, restarts=restarts, seed=seed, progress=progress)

    write_plot(plot, result.plot)
    if as_json:
        print_json(result)
    elif result.tour:
        show_tour(result)
    if result.tour is None:
        exit_on_failures([f"no valid tour in {result.restarts:,} restarts; increase --restarts"])
