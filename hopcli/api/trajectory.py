"""The states, energies and overlaps of one probe at each step of a recall."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from hopcli.api.batch_result import BatchResult, compute_overlaps
from hopcli.core.arrays import Array, to_bipolar, to_int32
from hopcli.core.errors import HopcliError
from hopcli.core.patterns import Patterns
from hopcli.core.records import Record, iter_records
lazy from hopcli.core import notebook

MAX_OVERLAP_LABELS = 64  # in one record or chart
NOTEBOOK_STEPS = 10


@dataclass(frozen=True, eq=False, repr=False)
class Trajectory:
    """The T states of one probe: the probe, the starting state if that differs, and each step's.

    Attributes:
        states: The (T, rows, columns) neuron outputs.
        energies: The (T,) energies.
        flips: The (T,) numbers of neurons that changed sign in the step before each state.
        overlaps: The (T,) overlaps ξ·s / N with the pattern nearest to each state.
        all_overlaps: The (T, P) overlaps with every stored pattern.
        is_preprocessed: Whether the starting state differs from the probe.
        probe_states: The (T, rows, columns) probe layer of a bidirectional memory, or None.
        patterns: The stored patterns that the overlaps refer to.
    """

    states: Array
    energies: Array
    flips: Array
    overlaps: Array
    all_overlaps: Array
    is_preprocessed: bool
    probe_states: Array | None
    patterns: Patterns

    @classmethod
    def from_batch(cls, batch: BatchResult, index: int) -> Self:
        """Build the trajectory of probe `index` from the states that the run of `batch` kept."""
        if batch.run.trajectories is None:
            raise HopcliError("no trajectory was kept; recall with trajectory=True")
        model = batch.model
        targets = model.targets
        network = batch.run.network

        step_states = batch.run.trajectories[index]
        probe = model.embed_probes(batch.probes.states[index][None])[0]
        is_preprocessed = not np.array_equal(probe, step_states[0])
        network_states = np.array([probe, *step_states] if is_preprocessed else step_states)
        if not network.neuron.graded and (network_states == np.rint(network_states)).all():
            network_states = network_states.astype(np.int8)
        states = network_states[:, network.output_slice]

        signs = np.sign(network_states)
        sign_changes = np.diff(signs, axis=0, prepend=signs[:1])
        if is_preprocessed:
            sign_changes[1] = 0  # the input stage is not a step

        # Without stored patterns, the overlaps are with the final state.
        references = (
            targets if len(targets) else Patterns.from_pixels(to_bipolar(states[-1:, None]))
        )
        nearest_states = references.states[
            network.compute_similarity(states, references).argmax(axis=1)
        ]
        probe_states = None
        if model.is_bidirectional:
            probe_states = to_int32(network_states[:, network.probe_slice]).reshape(
                -1, *model.shape
            )
        return cls(
            states=to_int32(network.neuron.to_outputs(states)).reshape(-1, *targets.shape),
            energies=network.compute_energy(network_states),
            flips=np.count_nonzero(sign_changes, axis=1),
            overlaps=(states * nearest_states).sum(axis=1, dtype=float) / targets.size,
            all_overlaps=compute_overlaps(states, targets),
            is_preprocessed=is_preprocessed,
            probe_states=probe_states,
            patterns=targets,
        )

    def __repr__(self) -> str:
        energy_range = f"{self.energies[0]:.6g} to {self.energies[-1]:.6g}"
        return f"<trajectory of {len(self.states):,} states, energy {energy_range}>"

    def _repr_html_(self) -> str:
        tiles = [
            (f"{self.format_step(index)}\nE {self.energies[index]:.5g}", self.states[index])
            for index in self.sample_indices(NOTEBOOK_STEPS)
        ]
        return notebook.render_titled(self, notebook.render_gallery(tiles, len(tiles)))

    @property
    def start_index(self) -> int:
        """The index of the state that the network started from."""
        return 1 if self.is_preprocessed else 0

    def compute_overlap_curves(self) -> dict[str, Array]:
        """Return the overlaps from the start on for the labels that end nearest, nearest first."""
        overlaps = self.patterns.reduce_by_label(self.all_overlaps[self.start_index :])
        nearest = np.argsort(-overlaps[-1], kind="stable")[:MAX_OVERLAP_LABELS]
        return {
            self.patterns.unique_labels[index]: overlaps[:, index] for index in nearest.tolist()
        }

    def sample_indices(self, max_count: int) -> list[int]:
        """Return up to `max_count` state indices: the probe's, then evenly from start to end."""
        state_count = len(self.states)
        sample_count = max(min(state_count, max_count) - self.start_index, 1)
        indices = np.linspace(self.start_index, state_count - 1, sample_count)
        return [*range(self.start_index), *indices.round().astype(int).tolist()]

    def format_step(self, index: int) -> str:
        """Return the caption of state `index`: "input", or "step 0" for the start and so on."""
        return f"step {index - self.start_index}" if index >= self.start_index else "input"

    def to_records(self) -> list[Record]:
        """Return a record for each state, as in the JSON key `trajectory`."""
        columns = {
            "state": self.states.tolist(),
            "energy": self.energies.tolist(),
            "flips": self.flips.tolist(),
            "overlap": self.overlaps.tolist(),
        }
        if self.probe_states is not None:
            columns["cue"] = self.probe_states.tolist()
        label_overlaps = iter_label_overlaps(self.all_overlaps, self.patterns)
        return list(iter_records(**columns, overlaps=label_overlaps))


def iter_label_overlaps(overlaps: Array, patterns: Patterns) -> Iterator[dict[str, float]]:
    """Yield label → overlap for each row of the (B, P) `overlaps` with `patterns`.

    Only the nearest labels are kept, in their stored order.
    """
    label_overlaps = patterns.reduce_by_label(overlaps)
    ranking = np.argsort(-label_overlaps, axis=1, kind="stable")
    nearest = np.sort(ranking[:, :MAX_OVERLAP_LABELS], axis=1)
    label_rows = np.array(patterns.unique_labels, object)[nearest].tolist()
    value_rows = np.take_along_axis(label_overlaps, nearest, axis=1).tolist()
    for labels, values in zip(label_rows, value_rows, strict=True):
        yield dict(zip(labels, values, strict=True))
