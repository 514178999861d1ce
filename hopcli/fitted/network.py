"""A dense memory of fitted images, which compares their features instead of their pixels."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from hopcli.core.arrays import Array, map_chunks
from hopcli.core.patterns import Patterns
from hopcli.engine.confidence import ConfidenceEstimator
from hopcli.engine.networks.base import ArrayReader, Network
from hopcli.engine.networks.dense import DenseNetwork, read_beta
from hopcli.fitted import features

# A label's likelihood falls with this power of the squared distance to its nearest example.
DISTANCE_EXPONENT = 10
# A shape that was never stored competes with the labels as if it lay at this multiple of the
# distance within which nine in ten examples have another of their label, or at the minimum.
UNSTORED_DISTANCE_FACTOR = 1.9
MIN_UNSTORED_DISTANCE = 5_200
SPREAD_SAMPLE_COUNT = 64  # examples on which that distance is measured
VERIFIED_PATTERN_COUNT = 8  # loading recomputes the features of this many patterns as a check


@dataclass(frozen=True, eq=False)
class FittedNetwork(DenseNetwork):
    """A dense memory with the similarity cₖ = −2‖φ(s) − φ(ξₖ)‖², where φ is the feature map."""

    projection: Array  # the learned parameters of φ
    features: Array  # (P, D) int8: φ of each pattern
    kind = "fitted"

    @classmethod
    def from_patterns(cls, patterns: Patterns) -> FittedNetwork:
        """Learn φ from `patterns`, and return the network that stores them."""
        projection = features.learn_projection(patterns.pixels, patterns.classes)
        return cls(patterns, projection, features.extract_features(patterns.pixels, projection))

    @property
    def supported_updates(self) -> tuple[str, ...]:
        return ("sync",)

    def extract_features(self, states: Array) -> Array:
        """Return φ of the (B, N) `states`, as (B, D) float32."""
        bitmaps = states.reshape(-1, *self.patterns.shape)
        return features.extract_features(bitmaps, self.projection).astype(np.float32)

    def compute_similarity(self, states: Array, patterns: Patterns) -> Array:
        """Return the (B, P) similarities of `states` to the stored patterns, as even integers.

        They are exact in float32.
        """
        state_features = self.extract_features(states)
        squared_norms = (state_features**2).sum(axis=1)
        queries = np.column_stack([state_features, squared_norms, np.ones_like(squared_norms)])
        return queries @ self._similarity_matrix

    def create_confidence_estimator(
        self, patterns: Patterns, classes: Array
    ) -> ConfidenceEstimator:
        return FeatureConfidenceEstimator(self)

    @cached_property
    def _similarity_matrix(self) -> Array:
        """The (D + 2, P) matrix that maps [φ, ‖φ‖², 1] to the similarities in one product."""
        pattern_features = self.features.astype(np.float32)
        squared_norms = (pattern_features**2).sum(axis=1)
        columns = [4 * pattern_features, np.full_like(squared_norms, -2), -2 * squared_norms]
        return np.column_stack(columns).T

    @cached_property
    def _is_isolated(self) -> Array:
        """(P,) booleans: whether no other pattern has the same features."""
        row_bytes = np.ascontiguousarray(self.features).view(f"V{self.features.shape[1]}")
        _, inverse, counts = np.unique(row_bytes.ravel(), return_inverse=True, return_counts=True)
        return counts[inverse] == 1

    def to_archive(self) -> tuple[dict[str, Any], dict[str, Array]]:
        header, _ = super().to_archive()
        header["features"] = features.FEATURE_VERSION
        return header, {"projection": self.projection, "features": self.features}

    @classmethod
    def from_archive(
        cls, header: Mapping[str, Any], read_array: ArrayReader, *layers: Patterns
    ) -> Network:
        """Load the network from a model file's `header`, arrays and single layer of patterns.

        If the saved features come from another version of φ, φ is learned again from the patterns.
        """
        (patterns,) = layers
        beta = read_beta(header)
        if header["features"] == features.FEATURE_VERSION:
            projection = read_array("projection", (-1, features.FEATURE_COUNT))
            saved_features = read_array("features", (len(patterns), features.FEATURE_COUNT))
            network = cls(patterns, projection, saved_features, beta=beta)
            recomputed_features = network.extract_features(patterns.states[:VERIFIED_PATTERN_COUNT])
            if np.array_equal(recomputed_features, saved_features[:VERIFIED_PATTERN_COUNT]):
                return network
        return replace(cls.from_patterns(patterns), beta=beta)


@dataclass(frozen=True, eq=False)
class FeatureConfidenceEstimator:
    """A confidence estimator that uses distances in the feature space of `network`."""

    network: FittedNetwork

    def preprocess_probes(self, probes: Array) -> None:
        """Return None: fitting has already centered the foreground, so there is no input stage."""

    def is_in_distribution(
        self, probes: Array, final_states: Array, match_indices: Array, estimate: object
    ) -> Array:
        network = self.network
        bitmaps_shape = (-1, *network.patterns.shape)

        def check_chunk(probes: Array, final_states: Array) -> Array:
            differences = network.extract_features(probes) - network.extract_features(final_states)
            return ~features.is_out_of_distribution(
                probes.reshape(bitmaps_shape),
                final_states.reshape(bitmaps_shape),
                (differences**2).sum(axis=1),
                len(network.patterns),
            )

        return map_chunks(check_chunk, probes, final_states)

    def estimate_probabilities(self, probes: Array, classes: Array, estimate: object) -> Array:
        patterns = self.network.patterns
        unstored_distance = self._unstored_distance

        def estimate_chunk(probes: Array, classes: Array) -> Array:
            similarities = self.network.compute_similarity(probes, patterns)
            # The 1 keeps the distance of an exact match above 0.
            distances = 1 - patterns.reduce_by_label(similarities).astype(float)
            distances = np.pad(distances, ((0, 0), (0, 1)), constant_values=2 * unstored_distance)
            likelihoods = (distances.min(axis=1, keepdims=True) / distances) ** DISTANCE_EXPONENT
            return likelihoods[np.arange(len(probes)), classes] / likelihoods.sum(axis=1)

        return map_chunks(estimate_chunk, probes, classes, width=len(patterns))

    @cached_property
    def _unstored_distance(self) -> float:
        """The squared feature distance at which a probe is as likely to be an unstored shape."""
        patterns = self.network.patterns
        rows = np.arange(0, len(patterns), len(patterns) // SPREAD_SAMPLE_COUNT + 1)
        distances = self.network.compute_similarity(patterns.states[rows], patterns) / -2
        distances[(patterns.classes[rows, None] != patterns.classes) | (distances == 0)] = np.inf
        nearest = np.sort(distances.min(axis=1))
        nearest = nearest[np.isfinite(nearest)]
        spread = nearest[len(nearest) * 9 // 10] if len(nearest) else 0
        return max(UNSTORED_DISTANCE_FACTOR * float(spread), MIN_UNSTORED_DISTANCE)
