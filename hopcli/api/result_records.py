"""Convert a batch's results to the records of `hopcli recall --csv` and `--json`."""

from collections.abc import Iterator
from itertools import chain, repeat

from hopcli.api.batch_result import BatchResult, compute_overlaps
from hopcli.core.arrays import split_rows
from hopcli.core.records import Record, iter_records
lazy from hopcli.api.trajectory import Trajectory, iter_label_overlaps


def iter_batch_rows(batch: BatchResult) -> Iterator[Record]:
    """Return the scalar results of each probe of `batch`, as in the CSV."""
    probes = batch.probes
    return iter_records(
        source=probes.sources,
        input_label=probes.labels,
        outcome=batch.outcomes,
        label=batch.labels,
        nearest=batch.nearest,
        doubt=batch.doubts,
        confidence=batch.optional_confidences,
        energy=batch.energies.tolist(),
        steps=batch.steps.tolist(),
        period=(period or None for period in batch.periods.tolist()),
        inverted_input=(source in probes.inverted_sources for source in probes.sources),
        **{key: repeat(value) for key, value in batch.metadata.items()},
    )


def iter_batch_results(batch: BatchResult, include_trajectories: bool) -> Iterator[Record]:
    """Yield the rows of `batch` with their bitmaps and overlaps, as in the JSON.

    With `include_trajectories`, each also has its trajectory, if the run kept those.
    """
    targets = batch.model.targets
    states = batch.run.network.neuron.to_outputs(batch.final_states).reshape(-1, *targets.shape)
    label_overlaps = chain.from_iterable(
        iter_label_overlaps(compute_overlaps(batch.final_states[chunk], targets), targets)
        for chunk in split_rows(len(batch), len(targets))  # to bound the memory
    )
    for index, row in enumerate(iter_batch_rows(batch)):
        row["state"] = states[index].tolist()
        row["start"] = batch.get_start_bitmap(index).tolist()
        row["shift"] = batch.shifts[index].tolist()
        row["damage"] = batch.corruption_types[index]
        row["deformation"] = batch.get_deformation(index)
        row["overlaps"] = next(label_overlaps)
        if batch.model.fitted:
            row["fitted"] = batch.probes.pixels[index].tolist()
        if include_trajectories and batch.run.trajectories:
            row["trajectory"] = Trajectory.from_batch(batch, index).to_records()
        yield row
