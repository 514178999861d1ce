"""Weight matrices, stored in full or as low-rank factors.

Entry [i, j] is the weight into neuron i from neuron j.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hopcli.core.arrays import Array
from hopcli.core.errors import HopcliError

MAX_WEIGHT = 1e100  # the limit on a weight or threshold, so that their sums cannot overflow


def check_magnitude(values: Array | float, name: str) -> None:
    """Raise unless the largest magnitude in a model file's array `name` is 0 or within limits."""
    magnitude = max(float(np.max(values, initial=0)), -float(np.min(values, initial=0)))
    if magnitude and not 1 / MAX_WEIGHT <= magnitude <= MAX_WEIGHT:
        raise HopcliError(f"a magnitude of {magnitude:g} in its {name} is out of range")


@dataclass(frozen=True, eq=False)
class FullWeights:
    """A weight matrix with every entry stored."""

    matrix: Array  # (N, N)

    def multiply_outputs(self, outputs: Array) -> Array:
        """Return W y for each row y of the (B, N) `outputs`."""
        return outputs @ self.matrix.T

    @cached_property
    def symmetric(self) -> bool:
        return bool(np.array_equal(self.matrix, self.matrix.T))

    @property
    def diagonal(self) -> Array:
        return self.matrix.diagonal()

    def to_arrays(self) -> dict[str, Array]:
        """Return the arrays that a model file stores, by name."""
        return {"weights": self.matrix}


@dataclass(frozen=True, eq=False)
class LowRankWeights:
    """The weight matrix W = FᵀF / `divisor`, with its diagonal replaced by `diagonal`."""

    factors: Array  # (rank, N): F
    divisor: float
    diagonal: Array  # (N,)
    symmetric = True

    @classmethod
    def from_factors(cls, factors: Array, divisor: float, keep_diagonal: bool) -> LowRankWeights:
        """Return FᵀF / `divisor` for F = `factors`, with a zero diagonal unless `keep_diagonal`."""
        if not keep_diagonal:
            return cls(factors, divisor, np.zeros(factors.shape[1]))
        squared_norms = np.einsum("kn,kn->n", factors, factors, dtype=float)
        return cls(factors, divisor, squared_norms / divisor)

    @cached_property
    def matrix(self) -> Array:
        """The full (N, N) matrix."""
        factors = self.factors.astype(float)
        matrix = factors.T @ factors
        matrix /= self.divisor
        np.fill_diagonal(matrix, self.diagonal)
        return matrix

    def multiply_outputs(self, outputs: Array) -> Array:
        """Return W y for each row y of the (B, N) `outputs`, without forming W."""
        factors = self.factors.astype(float)
        diagonal_correction = self.diagonal - (factors**2).sum(axis=0) / self.divisor
        return (outputs @ factors.T) @ (factors / self.divisor) + diagonal_correction * outputs

    @property
    def is_hebbian(self) -> bool:
        """Whether the factors are ±1 patterns under Hebb's rule."""
        has_hebb_scale = self.divisor == len(self.diagonal) and not np.ptp(self.diagonal)
        return bool(has_hebb_scale and (np.abs(self.factors) == 1).all())

    def to_arrays(self) -> dict[str, Array]:
        """Return the arrays that a model file stores, by name."""
        divisor = np.array(self.divisor, float)
        return {"factors": self.factors, "divisor": divisor, "diagonal": self.diagonal}


type Weights = FullWeights | LowRankWeights
