"""Render the results of `hopcli energy` in the terminal."""

from hopcli.api.energy import EnergyResult, EnergyTable
from hopcli.cli.render import charts, terminal
from hopcli.cli.render.recall import render_headers, render_outcome, render_trajectory
from hopcli.cli.render.terminal import (
    ACCENT,
    BOLD,
    DIM,
    Block,
    Line,
    format_number,
    render_table,
    render_text,
    truncate_start,
)
lazy from hopcli.api.trajectory import Trajectory

MIN_NAME_WIDTH = 16
VALUE_COLUMNS_WIDTH = 24  # of the columns "energy" and "stable", with their gaps
MIN_BAR_WIDTH = 4
MAX_BAR_WIDTH = 30


def show_energies(result: EnergyResult, show_trajectories: bool) -> None:
    """Print the energy of each input beside the stored patterns', and then any trajectories."""
    blocks = [
        render_headers(result.recall_result),
        *map(_render_energy_table, result.iter_tables()),
    ]
    if show_trajectories:
        for batch, index in result.recall_result.probe_locations:
            title = render_text(batch.probes.sources[index], BOLD)
            states, curves = render_trajectory(Trajectory.from_batch(batch, index))
            blocks += [[title, *states], curves, render_outcome(batch, index)]
    terminal.print_blocks(*blocks)


def _render_energy_table(energy_table: EnergyTable) -> Block:
    """Return a row for each state, with a bar for its depth below 0 or the highest energy."""
    probe_suffix = ", other layer blank" if energy_table.is_bidirectional else ""
    stored_prefix = "stored pair" if energy_table.is_bidirectional else "stored"
    styled_names = [(source + probe_suffix, ACCENT) for source in energy_table.probe_sources]
    styled_names += [(f"{stored_prefix} {label}", DIM) for label in energy_table.stored_labels]

    energies = energy_table.energies
    reference_energy = max(float(energies.max()), 0)
    depths = (reference_energy - energies) / ((reference_energy - energies.min()) or 1)

    screen_width, _ = terminal.get_screen_size()
    max_name_width = max(screen_width / 2, MIN_NAME_WIDTH)
    name_width = int(min(max(len(name) for name, _ in styled_names), max_name_width))
    free_width = terminal.get_width() - name_width - VALUE_COLUMNS_WIDTH
    bar_width = max(min(free_width, MAX_BAR_WIDTH), MIN_BAR_WIDTH)
    rows: list[list[str | Line]] = [
        [
            truncate_start(name, max_name_width),
            format_number(energy),
            "yes" if is_stable else "no",
            charts.render_bar(depth, bar_width, style),
        ]
        for (name, style), energy, is_stable, depth in zip(
            styled_names, energies.tolist(), energy_table.is_stable, depths, strict=True
        )
    ]
    return render_table(["state", "energy", "stable", "depth"], rows, "<><<")
