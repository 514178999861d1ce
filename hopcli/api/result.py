"""The public result of a recall: the batches of one or more models, in the order of the inputs."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure

from hopcli.api.batch_result import BatchResult, ProbeLocation
from hopcli.core.arrays import Array
from hopcli.core.errors import HopcliError, check_choice
from hopcli.core.patterns import Patterns
from hopcli.core.records import NO_ANSWER, Record
from hopcli.core.text import escape_control_characters, format_count
from hopcli.core.validation import validate_integer
lazy from hopcli.api.notebook import render_recall_html
lazy from hopcli.api.result_plots import plot_energies, plot_overlaps, plot_probe_energies
lazy from hopcli.api.result_records import iter_batch_results, iter_batch_rows
lazy from hopcli.api.trajectory import Trajectory

MAX_REPR_ANSWERS = 10  # with more probes, the repr counts the outcomes instead


@dataclass(frozen=True, eq=False, repr=False)
class RecallResult:
    """The results of `hopcli.recall` or `Model.recall` for B probes, in the order of the inputs.

    It has the keys of `hopcli recall --json` as attributes, and a list or an array for each value
    that a probe has. Each is computed when it is first used.
    """

    batches: Sequence[BatchResult]  # one for each model that ran
    batch_indices: Array  # (B,): the batch that holds each probe

    @classmethod
    def from_batch(cls, batch: BatchResult) -> Self:
        """Wrap the `batch` of a single model."""
        return cls([batch], np.zeros(len(batch), np.intp))

    def __len__(self) -> int:
        return len(self.batch_indices)

    def __repr__(self) -> str:
        if len(self) <= MAX_REPR_ANSWERS:
            summary = escape_control_characters(" ".join(self.answers)) or "none"
        else:
            outcome_counts = Counter(self.outcomes).most_common()
            summary = ", ".join(f"{count:,} {outcome}" for outcome, count in outcome_counts)
        return f"<recall of {format_count(len(self), 'probe')}: {summary}>"

    def _repr_html_(self) -> str:
        return render_recall_html(self, self.probe_locations)

    # What ran

    @property
    def metadata(self) -> Record:
        """The `model`, `rule`, `update`, `ties` and `seed`; empty unless one model ran."""
        if len(self.batches) != 1:
            return Record()
        (batch,) = self.batches
        return Record(batch.metadata, seed=batch.run.dynamics.seed)

    @property
    def model(self) -> str | None:
        """The name of the model, or None if several models ran."""
        return self.metadata.get("model")

    @property
    def rule(self) -> str | None:
        """The storage rule, or None if several models ran."""
        return self.metadata.get("rule")

    @property
    def update(self) -> str | None:
        """The update schedule, or None if several models ran."""
        return self.metadata.get("update")

    @property
    def ties(self) -> str | None:
        """The tie rule, or None if several models ran."""
        return self.metadata.get("ties")

    @property
    def seed(self) -> int | None:
        """The seed, or None if several models ran."""
        return self.metadata.get("seed")

    @property
    def models(self) -> list[Any]:
        """The `Model` of each batch."""
        return [batch.model for batch in self.batches]

    # A value for each probe

    @cached_property
    def sources(self) -> list[str]:
        """The name of each probe's input."""
        return list(self.iter_in_order(lambda batch: batch.probes.sources))

    @cached_property
    def labels(self) -> list[str | None]:
        """Each probe's label, or None unless it ended on a stored pattern that it resembles."""
        return self._gather_list(lambda batch: batch.labels)

    @cached_property
    def answers(self) -> list[str]:
        """Each label and doubt in short: "8", "8?" if it is ambiguous, or "?" without a label."""
        return self._gather_list(lambda batch: batch.answers)

    @cached_property
    def outcomes(self) -> list[str]:
        """Each probe's outcome: "recalled", "inverted", "spurious", "cycle" or "unsettled"."""
        return self._gather_list(lambda batch: batch.outcomes)

    @cached_property
    def doubts(self) -> list[str | None]:
        """Each probe's doubt: None, "ambiguous" or "no-match"."""
        return self._gather_list(lambda batch: batch.doubts)

    @cached_property
    def nearest(self) -> list[str | None]:
        """The label nearest to each final state, or whose negative it is, whatever the outcome."""
        return self._gather_list(lambda batch: batch.nearest)

    @cached_property
    def damages(self) -> list[str | None]:
        """The type of corruption that the input stage inferred, or None if it did not run."""
        return self._gather_list(lambda batch: batch.corruption_types)

    @cached_property
    def states(self) -> Array | list[Array]:
        """The final states, in the layout of the probes; a list if models of two shapes ran."""
        return self._gather_ragged(lambda batch: batch.states)

    @cached_property
    def starts(self) -> Array | list[Array]:
        """The starting states after the input stage, from −1 to 1, laid out like `states`."""
        return self._gather_ragged(lambda batch: batch.starts)

    @cached_property
    def overlaps(self) -> Array | list[Array]:
        """The (B, P) overlaps ξ·s / N with the stored patterns; a list if the models' P differ."""
        return self._gather_ragged(lambda batch: batch.overlaps)

    @cached_property
    def confidences(self) -> Array:
        """The (B,) probabilities that the labels are correct, or NaN without a label."""
        return self._gather_array(lambda batch: batch.confidences)

    @cached_property
    def energies(self) -> Array:
        """The (B,) energies of the final states."""
        return self._gather_array(lambda batch: batch.energies)

    @cached_property
    def steps(self) -> Array:
        """The (B,) step counts."""
        return self._gather_array(lambda batch: batch.steps)

    @cached_property
    def periods(self) -> Array:
        """The (B,) lengths of the cycles that the probes ended in, or 0."""
        return self._gather_array(lambda batch: batch.periods)

    @cached_property
    def shifts(self) -> Array:
        """The (B, 2) distances down and right by which the input stage shifted each probe."""
        return self._gather_array(lambda batch: batch.shifts)

    @cached_property
    def match_indices(self) -> Array:
        """The (B,) indices of the stored patterns that the final states equal, or −1."""
        return self._gather_array(lambda batch: batch.match_indices)

    @cached_property
    def nearest_indices(self) -> Array:
        """The (B,) indices of the stored patterns in `nearest`, or −1 if none is stored."""
        return self._gather_array(lambda batch: batch.nearest_indices)

    @cached_property
    def no_match(self) -> Array:
        """The (B,) flags of the probes whose doubt is "no-match"."""
        return self._gather_array(lambda batch: batch.no_match)

    @cached_property
    def results(self) -> list[Record]:
        """A record for each probe, as in the `results` of `hopcli recall --json`."""
        return list(self.iter_results())

    @cached_property
    def rows(self) -> list[Record]:
        """The `results` without their arrays, as in the CSV; ready for `pandas.DataFrame`."""
        return list(self.iter_in_order(iter_batch_rows))

    @cached_property
    def probe_locations(self) -> list[ProbeLocation]:
        """The batch of each probe, and the probe's index in that batch."""
        return list(self.iter_in_order(lambda batch: ((batch, i) for i in range(len(batch)))))

    def trajectory(self, probe: int = 0) -> Trajectory:
        """Return the steps of one probe. The recall must have run with `trajectory=True`.

        Args:
            probe: The index of the probe; a negative one counts from the end.

        Returns:
            The `states`, `energies`, `flips`, `overlaps` and `all_overlaps` of each step.

        Example:
            >>> import hopcli
            >>> model = hopcli.from_weights([[0, 1], [1, 0]])
            >>> model.recall([1, -1], trajectory=True).trajectory(0).energies.tolist()
            [1.0, -1.0]
        """
        return Trajectory.from_batch(*self._locate_probe(probe))

    def plot(
        self, ax: Axes | Figure | None = None, y: str = "overlaps", probe: int | None = None
    ) -> Axes:
        """Plot the recall, and run it again if it kept no trajectory. This needs the `plot` extra.

        Args:
            ax: The matplotlib axes or figure to draw on. By default a figure is created.
            y: "overlaps" or "energy", against the step, or "input-energy" for that of each probe.
                Overlaps get a panel for each probe; on a single axes, only the first is drawn.
            probe: The index of the only probe to draw. By default all are drawn.

        Returns:
            The axes.

        Example:
            >>> import hopcli
            >>> noisy = hopcli.corrupt("builtin:digits/7", noise=0.2, seed=1)
            >>> axes = hopcli.recall(noisy).plot(y="energy")
        """
        check_choice("chart", y, ("overlaps", "energy", "input-energy"))
        first_batch = self.batches[self.batch_indices[0]] if len(self) else None
        if first_batch is None or (y == "overlaps" and not len(first_batch.model.targets)):
            raise HopcliError("overlaps need probes and stored patterns; plot the energy instead")
        locations = self.probe_locations if probe is None else [self._locate_probe(probe)]
        if y == "overlaps":
            return plot_overlaps(ax, locations)
        if y == "energy":
            return plot_energies(ax, locations, first_batch)
        return plot_probe_energies(ax, locations)

    def iter_results(self, include_trajectories: bool = True) -> Iterator[Record]:
        """Return the `results` one at a time, so that they are never all in memory."""
        return self.iter_in_order(lambda batch: iter_batch_results(batch, include_trajectories))

    def iter_final_patterns(self) -> Iterator[Patterns]:
        """Yield the signs of each final state as one pattern, which has the probe's label."""
        for batch, index in self.probe_locations:
            bitmap = np.sign(batch.get_final_bitmap(index)).astype(np.int8)
            yield Patterns(bitmap[None], [batch.labels[index] or NO_ANSWER])

    def iter_in_order[Item](
        self, get_items: Callable[[BatchResult], Iterable[Item]]
    ) -> Iterator[Item]:
        """Merge the items that `get_items` returns for each batch's probes into input order."""
        iterators = [iter(get_items(batch)) for batch in self.batches]
        if len(iterators) == 1:
            return iterators[0]
        return (next(iterators[index]) for index in self.batch_indices.tolist())

    def _locate_probe(self, probe: int) -> ProbeLocation:
        """Validate the index `probe`, and return its batch and its index there."""
        index = validate_integer("probe", probe, -len(self), len(self) - 1) % len(self)
        return (self.batches[0], index) if len(self.batches) == 1 else self.probe_locations[index]

    def _gather_list[Item](self, get_list: Callable[[BatchResult], list[Item]]) -> list[Item]:
        """Merge a list of each batch into input order. A single batch's is not copied."""
        if len(self.batches) == 1:
            return get_list(self.batches[0])
        return list(self.iter_in_order(get_list))

    def _gather_array(self, get_array: Callable[[BatchResult], Array]) -> Array:
        """Merge an array of each batch into input order. A single batch's is not copied."""
        if len(self.batches) == 1:
            return get_array(self.batches[0])
        return np.array(list(self.iter_in_order(get_array)))

    def _gather_ragged(self, get_array: Callable[[BatchResult], Array]) -> Array | list[Array]:
        """Merge like `_gather_array`, but into a list if the rows differ in shape."""
        row_shapes = {get_array(batch).shape[1:] for batch in self.batches}
        if len(row_shapes) == 1:
            return self._gather_array(get_array)
        return list(self.iter_in_order(get_array))
