"""The results of `hopcli energy`: the energy and stability of inputs and of stored patterns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure

from hopcli.api.batch_result import BatchResult
from hopcli.api.inputs import PatternSource
from hopcli.api.loading import ModelSource, resolve_model
from hopcli.api.model import Model
from hopcli.api.recall import recall
from hopcli.api.result import RecallResult
from hopcli.core.arrays import Array
from hopcli.core.patterns import Patterns
from hopcli.core.records import Record, iter_records
lazy from hopcli.api.attractors import enumerate_states
lazy from hopcli.api.trajectory import Trajectory

MAX_LISTED_PATTERNS = 30  # with more stored patterns, a table has only the probes


class EnergyTable(NamedTuple):
    """One model's energies and stability flags: those of its probes, then of stored patterns."""

    is_bidirectional: bool
    probe_sources: Sequence[str]
    stored_labels: Sequence[str]
    energies: Array
    is_stable: Array


@dataclass(frozen=True)
class EnergyResult:
    """The energy and stability of each input, and its trajectory if the network ran."""

    recall_result: RecallResult
    has_trajectories: bool
    lists_stored_patterns: bool

    @property
    def metadata(self) -> Record:
        """The model, storage rule, update schedule and tie rule of the first input."""
        return self.recall_result.batches[self.recall_result.batch_indices[0]].metadata

    def iter_results(self, include_trajectories: bool) -> Iterator[Record]:
        """Return a record for each input, as in the `results` of `hopcli energy --json`."""
        return self.recall_result.iter_in_order(
            lambda batch: _iter_probe_records(batch, include_trajectories and self.has_trajectories)
        )

    def iter_tables(self) -> Iterator[EnergyTable]:
        """Yield a table for each model that ran."""
        model: Model
        for model, batch in zip(self.recall_result.models, self.recall_result.batches, strict=True):
            stored_labels = []
            energies = batch.probe_energies
            is_stable = batch.is_probe_stable
            if self.lists_stored_patterns and len(model.patterns) <= MAX_LISTED_PATTERNS:
                stored_labels = model.labels
                energies = np.concatenate(
                    [energies, batch.run.network.compute_energy(model.stored_states)]
                )
                is_stable = np.concatenate([is_stable, model.stable])
            sources = batch.probes.sources
            yield EnergyTable(model.is_bidirectional, sources, stored_labels, energies, is_stable)

    def plot(self, ax: Axes | Figure | None = None) -> Axes:
        """Plot the energy against the step or, without trajectories, that of each input."""
        return self.recall_result.plot(ax, y="energy" if self.has_trajectories else "input-energy")


def compute_energies(
    *inputs: PatternSource,
    model: ModelSource | None = None,
    all_states: bool = False,
    trajectory: bool = False,
    **recall_options: Any,
) -> EnergyResult:
    """Compute the energy of `inputs`, which are routed as by `recall` with `recall_options`.

    With `all_states` and a `model`, the inputs are all of its states instead. The network runs
    only with `trajectory`.
    """
    if all_states and model is not None:
        model = resolve_model(model).merge_layers()
        inputs = (_enumerate_labeled_states(model),)
    if not trajectory:
        recall_options["max_steps"] = 0
    recall_result = recall(*inputs, model=model, trajectory=trajectory, **recall_options)
    return EnergyResult(recall_result, trajectory, lists_stored_patterns=not all_states)


def _enumerate_labeled_states(model: Model) -> Patterns:
    """Return every state of `model`, labeled with its signs or bits, as in "+-+" or "101"."""
    size = model.network.size
    states = enumerate_states(size)
    symbols = np.frombuffer(b"01" if model.network.neuron.binary else b"-+", np.uint8)
    characters = symbols[(states > 0).view(np.uint8)]
    labels = characters.view(f"S{size}").ravel().astype(str)
    return Patterns(states.reshape(-1, *model.shape), labels.tolist())


def _iter_probe_records(batch: BatchResult, include_trajectories: bool) -> Iterator[Record]:
    """Yield the state, energy and stability of each probe of `batch`."""
    neuron = batch.run.network.neuron
    records = iter_records(
        source=batch.probes.sources,
        state=(neuron.to_outputs(pixels).tolist() for pixels in batch.probes.pixels),
        energy=batch.probe_energies.tolist(),
        stable=batch.is_probe_stable.tolist(),
        model=repeat(batch.model.name),
    )
    for index, record in enumerate(records):
        if include_trajectories:
            record["trajectory"] = Trajectory.from_batch(batch, index).to_records()
        yield record
