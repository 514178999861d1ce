"""Collect the data for the charts of `RecallResult.plot`."""

from collections.abc import Sequence

import numpy as np
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure

from hopcli.api.batch_result import BatchResult, ProbeLocation
from hopcli.api.trajectory import Trajectory
from hopcli.charts import plots
from hopcli.core import limits

MAX_STORED_ENERGIES = 30  # with more stored patterns, a chart omits their energies


def plot_overlaps(ax: Axes | Figure | None, locations: Sequence[ProbeLocation]) -> Axes:
    """Plot the overlaps against the step: a panel for each probe, or the first on one axes."""
    is_single_axes = hasattr(ax, "plot")
    if is_single_axes:
        locations = locations[:1]
    limits.check_limit(
        len(locations), limits.MAX_FIGURE_INPUTS, "inputs in a chart", "choose some with `select`"
    )
    curves = [
        (name, trajectory.compute_overlap_curves())
        for name, trajectory in map(_build_named_trajectory, locations)
    ]
    return plots.plot_overlaps(ax, curves)


def plot_energies(
    ax: Axes | Figure | None, locations: Sequence[ProbeLocation], reference_batch: BatchResult
) -> Axes:
    """Plot the energy against the step, over the stored energies of `reference_batch`'s model."""
    curves = [
        (name, trajectory.energies[trajectory.start_index :])
        for name, trajectory in map(_build_named_trajectory, locations)
    ]
    stored_states = reference_batch.model.stored_states
    if len(stored_states) > MAX_STORED_ENERGIES:
        stored_states = stored_states[:0]
    return plots.plot_energies(
        ax, curves, reference_batch.run.network.compute_energy(stored_states)
    )


def plot_probe_energies(ax: Axes | Figure | None, locations: Sequence[ProbeLocation]) -> Axes:
    """Plot the energy and the stability of each probe itself."""
    batches = {batch for batch, _ in locations}
    energies = {batch: batch.probe_energies for batch in batches}
    is_stable = {batch: batch.is_probe_stable for batch in batches}
    return plots.plot_state_energies(
        ax,
        np.array([energies[batch][index] for batch, index in locations]),
        np.array([is_stable[batch][index] for batch, index in locations]),
    )


def _build_named_trajectory(location: ProbeLocation) -> tuple[str, Trajectory]:
    """Return the legend name and the trajectory of the probe at `location`."""
    batch, index = location
    name = batch.probes.sources[index] or f"probe {index}"
    return name, Trajectory.from_batch(batch.with_trajectories, index)
