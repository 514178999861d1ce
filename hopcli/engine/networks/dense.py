"""Dense associative memory: an exponential energy with a separate minimum for every pattern."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from hopcli.core.arrays import FULL_SCALE, Array, map_chunks
from hopcli.core.patterns import Patterns
from hopcli.core.validation import validate_positive
from hopcli.engine.exact import TIE_TOLERANCE
from hopcli.engine.networks.base import ArrayReader, Network
from hopcli.engine.neurons import Neuron

DEFAULT_BETA = 10.0
MAX_LOGIT_GAP = 40  # a pattern whose β c is further below the largest has a negligible weight
MIN_LOGIT = -500  # keeps exp from underflowing


@dataclass(frozen=True, eq=False)
class DenseNetwork(Network):
    """The network with E = −(1/β) log Σₖ exp(β cₖ) and h = Σₖ softmax(β c)ₖ ξₖ, where cₖ = ξₖ·s.

    If `beta` is None, the network is tuned for recall. A tiny bias −k/P on cₖ lets a probe that is
    equally near two patterns reach one of them instead of their mixture. A step from a soft state
    multiplies c by FULL_SCALE, so that the bias stays tiny relative to the weakest pixel. The
    bias enters only the fields, so the energy does not depend on the storage order.
    """

    patterns: Patterns
    beta: float | None = field(default=None, kw_only=True)
    kind = "dense"
    neuron = Neuron()
    weights = None

    @property
    def size(self) -> int:
        return self.patterns.size

    def compute_next_states(self, states: Array, ties: str) -> Array:
        next_states = states.astype(np.float32)
        # At the default β, a state that equals an isolated pattern is stable and needs no fields.
        match_indices = self.patterns.find_indices(states)
        is_known_stable = (match_indices >= 0) & self._is_isolated[match_indices]
        rows = np.arange(len(states)) if self.beta else np.flatnonzero(~is_known_stable)
        if not len(rows):
            return next_states
        fields = map_chunks(self._compute_fields, next_states[rows], width=len(self.patterns))
        tie_values = np.sign(next_states[rows]) if ties == "keep" else 1
        next_states[rows] = np.sign(fields + TIE_TOLERANCE * tie_values)
        return next_states

    def compute_energy(self, states: Array) -> Array:
        def compute_chunk_energies(chunk: Array) -> Array:
            _, scores, max_similarities = self._compute_scores(chunk)
            log_sums = np.log(self._compute_attention(scores).sum(axis=1))
            return -max_similarities - log_sums / (self.beta or DEFAULT_BETA)

        return map_chunks(compute_chunk_energies, states, width=len(self.patterns))

    def _compute_fields(self, states: Array) -> Array:
        """Return the (B, N) fields of `states`."""
        candidate_indices, scores, _ = self._compute_scores(states)
        if not self.beta:
            is_soft = (states != np.rint(states)).any(axis=1, keepdims=True)
            similarity_scale = np.where(is_soft, FULL_SCALE, 1)
            scores = scores * similarity_scale - candidate_indices / len(self.patterns)
        attention = self._compute_attention(scores)
        probabilities = attention / attention.sum(axis=1, keepdims=True)
        return probabilities @ self.patterns.states[candidate_indices]

    def _compute_scores(self, states: Array) -> tuple[Array, Array, Array]:
        """Compare `states` with the K patterns that are near any of them.

        The results are the (K,) indices of those patterns, their (B, K) similarities minus the
        largest, and the (B,) largest similarities.
        """
        beta = self.beta or DEFAULT_BETA
        similarities = self.compute_similarity(states, self.patterns)
        max_similarities = similarities.max(axis=1, keepdims=True)
        is_candidate = (similarities >= max_similarities - MAX_LOGIT_GAP / beta).any(axis=0)
        candidate_indices = np.flatnonzero(is_candidate)
        scores = (similarities[:, candidate_indices] - max_similarities).astype(float)
        return candidate_indices, scores, max_similarities[:, 0].astype(float)

    def _compute_attention(self, scores: Array) -> Array:
        """Return the unnormalized softmax of the (B, K) `scores`, which are at most 0."""
        return np.exp(((self.beta or DEFAULT_BETA) * scores).clip(MIN_LOGIT))

    @cached_property
    def _is_isolated(self) -> Array:
        """(P,) booleans: whether a pattern's similarity to itself exceeds all others by 2 or more.

        That always holds for the overlaps of distinct ±1 patterns.
        """
        return np.ones(len(self.patterns), bool)

    def to_archive(self) -> tuple[dict[str, Any], dict[str, Array]]:
        header: dict[str, Any] = {"kind": self.kind}
        if self.beta:
            header["beta"] = self.beta
        return header, {}

    @classmethod
    def from_archive(
        cls, header: Mapping[str, Any], read_array: ArrayReader, *layers: Patterns
    ) -> Network:
        """Load the network from a model file's `header` and its single layer of patterns."""
        return cls(*layers, beta=read_beta(header))


def read_beta(header: Mapping[str, Any]) -> float | None:
    """Return the validated β from a model file's `header`, if it has one."""
    return header.get("beta") and validate_positive("beta", header["beta"])
