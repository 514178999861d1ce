"""Estimate how reliable a recalled label is.

A network converges from any probe, even a blank one, so convergence alone is no evidence.
"""

from typing import Protocol

from hopcli.core.arrays import Array
from hopcli.core.patterns import Patterns
from hopcli.corruption.estimate import CorruptionEstimate
from hopcli.corruption.input_stage import CorruptionEstimator


class ConfidenceEstimator(Protocol):
    """A confidence estimator for the probes of one set of stored patterns.

    In every method, `probes` is (B, N) int8. `estimate` is the result of `preprocess_probes` for
    those probes, or None if the input stage did not run.
    """

    def preprocess_probes(self, probes: Array) -> CorruptionEstimate | None:
        """Run the input stage on `probes`, or return None if this kind of probe has none."""

    def is_in_distribution(
        self,
        probes: Array,
        final_states: Array,
        match_indices: Array,
        estimate: CorruptionEstimate | None,
    ) -> Array:
        """Return (B,) booleans: whether each probe resembles any stored pattern.

        `final_states` (B, N) are the states that the network reached. `match_indices` (B,) holds
        the index of the pattern that equals each final state, or −1.
        """

    def estimate_probabilities(
        self, probes: Array, classes: Array, estimate: CorruptionEstimate | None
    ) -> Array:
        """Return the (B,) probabilities that each probe belongs to its entry of `classes`."""


class PixelConfidenceEstimator:
    """A confidence estimator that models each probe as a corrupted copy of a stored pattern."""

    def __init__(self, patterns: Patterns, classes: Array) -> None:
        self._corruption_estimator = CorruptionEstimator(patterns, classes)

    def preprocess_probes(self, probes: Array) -> CorruptionEstimate:
        return self._corruption_estimator.preprocess_probes(probes)

    def is_in_distribution(
        self,
        probes: Array,
        final_states: Array,
        match_indices: Array,
        estimate: CorruptionEstimate | None,
    ) -> Array:
        return self._corruption_estimator.is_in_distribution(probes, estimate, match_indices)

    def estimate_probabilities(
        self, probes: Array, classes: Array, estimate: CorruptionEstimate | None
    ) -> Array:
        return self._corruption_estimator.compute_confidences(probes, classes, estimate)
