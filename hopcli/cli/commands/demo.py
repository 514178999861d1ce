"""The command `hopcli demo`."""

from pathlib import Path
from typing import Any

import click

from hopcli.api.demo import DEFAULT_DEMO_NOISE, run_demo
from hopcli.cli import options
from hopcli.cli.guard import FIGURE_SUFFIXES, OutputGuard
from hopcli.cli.outputs import write_figure
from hopcli.cli.render.messages import print_json
from hopcli.corruption.sampling import CORRUPTION_KINDS
lazy from hopcli.cli.render.demo import show_demo


@click.command()
@options.add_corruption_options(options.NUMBER, default_noise=str(DEFAULT_DEMO_NOISE))
@options.seed
@options.update
@options.ties
@options.raw
@options.clamp
@options.min_confidence
@options.figure
@options.force
@options.as_json
def demo(figure: Path | None, as_json: bool, **recall_options: Any) -> None:
    """\b
    Examples:
      hopcli demo
      hopcli demo --occlude 0.5 --shift 1
      hopcli demo --noise 0.3 --seed 7 --figure digits.png

    The textbook experiment: ten stored digits, each corrupted and then recalled.
    """
    OutputGuard().claim_file(figure, FIGURE_SUFFIXES)
    corruption_levels = {kind: recall_options.pop(kind) for kind in CORRUPTION_KINDS}
    result = run_demo(corruption_levels, trajectory=figure is not None, **recall_options)

    write_figure(figure, result.recall_result)
    if as_json:
        records = result.recall_result.iter_results(include_trajectories=False)
        print_json(result.metadata, results=records)
    else:
        show_demo(result)
