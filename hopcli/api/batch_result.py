"""Run one model on a batch of probes, and derive outcomes, labels and doubts from the run."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property, wraps
from typing import NamedTuple, Self

import numpy as np

from hopcli.api.model_base import ModelBase
from hopcli.api.preprocessing import UNKNOWN_PIXELS_ERROR
from hopcli.core.arrays import FULL_SCALE, Array, map_chunks, to_int32
from hopcli.core.errors import HopcliError
from hopcli.core.patterns import Patterns
from hopcli.core.records import MIN_CONFIDENCE, NO_ANSWER, ProgressCallback, Record
from hopcli.core.threads import limit_threads
from hopcli.corruption.estimate import CORRUPTION_NAMES, DEFORMATION_KEYS, CorruptionEstimate
from hopcli.engine.dynamics.options import Dynamics
from hopcli.engine.run import RunResult, run_network


class Outcome(IntEnum):
    """How a run ended. The lowercase names are the values of the JSON key `outcome`."""

    RECALLED = 0
    INVERTED = 1
    SPURIOUS = 2
    CYCLE = 3
    UNSETTLED = 4


class RoutingOdds(NamedTuple):
    """How certain it is that B probes were sent to the right one of two models."""

    probabilities: Array  # (B,): that the model which ran is the right one
    other_class_probabilities: Array  # (B, classes): by the other model

    def mix_confidences(self, confidences: Array, classes: Array) -> Array:
        """Return the (B,) `confidences` in `classes`, marginalized over the choice of model."""
        other_confidences = self.other_class_probabilities[np.arange(len(classes)), classes]
        return self.probabilities * confidences + (1 - self.probabilities) * other_confidences


def compute_overlaps(states: Array, patterns: Patterns) -> Array:
    """Return the (B, P) overlaps ξ·s / N of the (B, N) `states` with `patterns`."""
    return patterns.compute_overlaps(states).astype(float) / patterns.size


def _limit_to_jobs(method: Callable[[BatchResult], Array]) -> Callable[[BatchResult], Array]:
    """Make a deferred computation respect the thread limit of the recall that it belongs to."""

    @wraps(method)
    def call_with_limit(batch: BatchResult) -> Array:
        with limit_threads(batch.jobs):
            return method(batch)

    return call_with_limit


@dataclass(frozen=True, eq=False, repr=False)
class BatchResult:
    """One model's run on B probes. Each derived value is computed when it is first used.

    `RecallResult` wraps one of these for each model, and documents the public attributes.
    """

    model: ModelBase
    probes: Patterns  # the probes, before the input stage
    start_levels: Array  # (B, N): the starting states of the probe layer, times `full_scale`
    full_scale: int
    estimate: CorruptionEstimate | None  # of the corruption, if the input stage ran
    run: RunResult
    min_confidence: float = MIN_CONFIDENCE
    jobs: int | None = None
    layout: tuple[int, ...] | None = None  # the shape of the caller's array of probes
    routing_odds: RoutingOdds | None = None  # if another model might have suited the probes

    @classmethod
    def from_probes(
        cls,
        model: ModelBase,
        probes: Patterns,
        dynamics: Dynamics,
        trajectory: bool = False,
        progress: ProgressCallback | None = None,
    ) -> Self:
        """Apply the input stage of `model` to `probes`, and run its network under `dynamics`."""
        network = model.network
        start_levels = probes.states
        full_scale = 1
        estimate = None
        if model.fitted and not (network.weights or start_levels.all()):
            raise HopcliError(UNKNOWN_PIXELS_ERROR)
        uses_input_stage = model.input_stage and not (dynamics.raw or dynamics.clamp)
        if start_levels.dtype.kind == "f" and not network.neuron.graded:
            start_levels = np.rint(start_levels * FULL_SCALE).astype(np.int8)
            full_scale = FULL_SCALE
        elif uses_input_stage and model.confidence_estimator:
            estimate = model.confidence_estimator.preprocess_probes(probes.probes)
            if estimate is not None:
                start_levels = estimate.start_levels
                full_scale = FULL_SCALE
        starts = network.embed_probes(start_levels, full_scale)
        network_run = run_network(network, starts, dynamics, trajectory, progress, full_scale)
        return cls(model, probes, start_levels, full_scale, estimate, network_run)

    def __len__(self) -> int:
        return len(self.probes)

    @cached_property
    def with_trajectories(self) -> Self:
        """This result with trajectories, from a second run if the first did not keep them."""
        if self.run.trajectories is not None:
            return self
        network = self.model.network
        starts = network.embed_probes(self.start_levels, self.full_scale)
        network_run = run_network(
            network, starts, self.run.dynamics, trajectory=True, full_scale=self.full_scale
        )
        return replace(self, run=network_run)

    @property
    def metadata(self) -> Record:
        """The model, storage rule, update schedule and tie rule that ran."""
        dynamics = self.run.dynamics
        return Record(
            model=self.model.name, rule=self.model.rule, update=dynamics.update, ties=dynamics.ties
        )

    # The probes and the input stage

    @property
    def probe_energies(self) -> Array:
        """The (B,) energies of the probes, before the input stage."""
        network = self.run.network
        return network.compute_energy(self.model.embed_probes(self.probes.states))

    @property
    def is_probe_stable(self) -> Array:
        """The (B,) flags of the probes that are stable, before the input stage."""
        network = self.run.network
        return network.is_stable(
            self.model.embed_probes(self.probes.states), self.run.dynamics.ties
        )

    @cached_property
    def starts(self) -> Array:
        """The starting states, in the layout of the probes."""
        starts = self.start_levels / self.full_scale
        return starts.reshape(self.layout or self.probes.pixels.shape)

    @property
    def comparable_probes(self) -> Array:
        """The (B, N) probes in the shape of the stored patterns."""
        return self.probes.states

    def is_preprocessed(self, index: int) -> bool:
        """Return whether the input stage changed probe `index`."""
        return not np.array_equal(self.get_start_bitmap(index), self.probes.pixels[index])

    def has_fractional_start(self, index: int) -> bool:
        """Return whether the starting state of probe `index` has values other than ±1 and 0."""
        return bool((self.start_levels[index] % self.full_scale).any())

    def get_start_bitmap(self, index: int) -> Array:
        """Return the (rows, columns) starting state of probe `index`, as integers if possible."""
        levels = self.start_levels[index].reshape(self.probes.shape)
        if self.has_fractional_start(index):
            return levels / self.full_scale
        return levels // self.full_scale

    @cached_property
    def shifts(self) -> Array:
        """The (B, 2) distances down and right by which the input stage shifted each probe."""
        if self.estimate is None:
            return np.zeros((len(self), 2), np.int32)
        return to_int32(self.estimate.shifts)

    @cached_property
    def corruption_types(self) -> list[str | None]:
        """The type of corruption that the input stage inferred for each probe."""
        if self.estimate is None:
            return [None] * len(self)
        return np.array(CORRUPTION_NAMES, object)[self.estimate.corruption_indices].tolist()

    def get_start_title(self, index: int) -> str:
        """Return the word for what the input stage did to probe `index`."""
        return "registered" if self.get_deformation(index) else "preprocessed"

    def get_deformation(self, index: int) -> Record | None:
        """Return how probe `index` is deformed, or None unless the input stage registered it."""
        if self.estimate is None or self.corruption_types[index] != "deform":
            return None
        values = self.estimate.deformations[index].astype(float).round(2)
        return Record(zip(DEFORMATION_KEYS, values.tolist(), strict=True))

    # The final states

    @property
    def final_states(self) -> Array:
        """The (B, N) final states of the layer that holds the answer, from −1 to 1."""
        return self.run.states[:, self.run.network.output_slice]

    def get_final_bitmap(self, index: int) -> Array:
        """Return the (rows, columns) final state of probe `index`, from −1 to 1."""
        return self.final_states[index].reshape(self.model.targets.shape)

    @cached_property
    def states(self) -> Array:
        """The final states as neuron outputs, in the layout of the probes."""
        outputs = to_int32(self.run.network.neuron.to_outputs(self.final_states))
        return outputs.reshape(self.layout or (len(self), *self.model.targets.shape))

    @property
    def steps(self) -> Array:
        """The (B,) step counts."""
        return self.run.steps

    @property
    def periods(self) -> Array:
        """The (B,) lengths of the final cycles, or 0."""
        return self.run.periods

    @cached_property
    @_limit_to_jobs
    def energies(self) -> Array:
        """The (B,) energies of the final states."""
        return self.run.network.compute_energy(self.run.states)

    @cached_property
    @_limit_to_jobs
    def overlaps(self) -> Array:
        """The (B, P) overlaps of the final states with the stored patterns."""
        return compute_overlaps(self.final_states, self.model.targets)

    @cached_property
    @_limit_to_jobs
    def match_indices(self) -> Array:
        """The (B,) indices of the stored patterns that the final states equal, or −1."""
        return self.run.network.neuron.match_patterns(self.final_states, self.model.targets)

    @cached_property
    @_limit_to_jobs
    def inverted_indices(self) -> Array:
        """The (B,) indices of the patterns whose negatives the unmatched states equal, or −1."""
        indices = np.full(len(self), -1)
        unmatched = np.flatnonzero(self.match_indices < 0)
        neuron = self.run.network.neuron
        indices[unmatched] = neuron.match_patterns(
            -self.final_states[unmatched], self.model.targets
        )
        return indices

    @cached_property
    @_limit_to_jobs
    def nearest_indices(self) -> Array:
        """The (B,) indices of the inverted or else the nearest patterns; −1 if none is stored."""
        targets = self.model.targets

        def find_nearest(states: Array) -> Array:
            return self.run.network.compute_similarity(states, targets).argmax(axis=1)

        indices = np.maximum(self.match_indices, self.inverted_indices)
        if len(targets):
            unmatched = indices < 0
            indices[unmatched] = map_chunks(
                find_nearest, self.final_states[unmatched], width=len(targets)
            )
        return indices

    # Outcomes, labels and doubts

    @cached_property
    def outcome_codes(self) -> Array:
        """The (B,) `Outcome` values."""
        codes = np.where(self.match_indices >= 0, Outcome.RECALLED, Outcome.SPURIOUS)
        codes[self.inverted_indices >= 0] = Outcome.INVERTED
        is_unsettled = ~self.run.settled
        if self.run.dynamics.temperature and not self.run.dynamics.anneal:
            # A run at a fixed temperature never converges, so ending on a pattern is enough.
            is_unsettled &= codes == Outcome.SPURIOUS
        codes[is_unsettled] = Outcome.UNSETTLED
        codes[self.run.periods > 0] = Outcome.CYCLE
        return codes

    @cached_property
    def outcomes(self) -> list[str]:
        """The name of each probe's outcome."""
        names = np.array([outcome.name.lower() for outcome in Outcome], object)
        return names[self.outcome_codes].tolist()

    @property
    def is_recalled(self) -> Array:
        """The (B,) flags of the probes that ended on a stored pattern."""
        return self.outcome_codes == Outcome.RECALLED

    @cached_property
    @_limit_to_jobs
    def no_match(self) -> Array:
        """The (B,) flags of the probes that resemble no stored pattern."""
        estimator = self.model.confidence_estimator
        if estimator is None:
            return np.zeros(len(self), bool)
        probe_layer = self.run.states[:, self.run.network.probe_slice]
        in_distribution = estimator.is_in_distribution(
            self.probes.probes, probe_layer, self.match_indices, self.estimate
        )
        return ~in_distribution

    @cached_property
    def labels(self) -> list[str | None]:
        """Each probe's label, or None unless it ended on a stored pattern that it resembles."""
        return self._get_labels(np.where(self._has_label, self.match_indices, -1))

    @cached_property
    def nearest(self) -> list[str | None]:
        """The label nearest to each final state, whatever the outcome."""
        return self._get_labels(self.nearest_indices)

    @cached_property
    @_limit_to_jobs
    def confidences(self) -> Array:
        """The (B,) probabilities that the labels are correct, or NaN without a label."""
        has_label = self._has_label
        if not has_label.any():
            return np.full(len(self), np.nan)
        classes = self.model.targets.classes[self.match_indices]
        confidences = self.estimate_probabilities(classes)
        if self.routing_odds is not None:
            confidences = self.routing_odds.mix_confidences(confidences, classes)
        return np.where(has_label, confidences.round(6), np.nan)

    def estimate_probabilities(self, classes: Array) -> Array:
        """Return the (B,) probabilities that the probes belong to the (B,) `classes`."""
        estimator = self.model.confidence_estimator
        assert estimator, "a label needs stored patterns"
        return estimator.estimate_probabilities(self.probes.probes, classes, self.estimate)

    @cached_property
    def optional_confidences(self) -> list[float | None]:
        """The confidences with None for NaN, as JSON and CSV need them."""
        return [None if math.isnan(value) else value for value in self.confidences.tolist()]

    @cached_property
    def doubts(self) -> list[str | None]:
        """Each probe's doubt: None, "ambiguous" or "no-match"."""
        names = np.array([None, "ambiguous", "no-match"], object)
        is_ambiguous = self.confidences < self.min_confidence
        return names[np.where(self.no_match, 2, is_ambiguous)].tolist()

    @cached_property
    def answers(self) -> list[str]:
        """Each label and doubt in short: "8", "8?" if it is ambiguous, or "?" without a label."""
        return [
            NO_ANSWER if label is None else f"{label}?" if doubt else label
            for label, doubt in zip(self.labels, self.doubts, strict=True)
        ]

    @property
    def _has_label(self) -> Array:
        return self.is_recalled & ~self.no_match

    def _get_labels(self, indices: Array) -> list[str | None]:
        """Return the target labels at `indices`, with None for −1."""
        return np.array([*self.model.targets.labels, None], object)[indices].tolist()


type ProbeLocation = tuple[BatchResult, int]  # a batch, and the index of a probe in it
