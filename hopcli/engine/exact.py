"""Compute a network's fields in integer-valued arithmetic.

Floats add integers without error, in any order. So ties are exact, a result does not depend on
its batch or on the BLAS library, and float32, at twice the speed, serves wherever the sums fit.
Weights that no scale turns into integers are scaled up until their rounding errors are far
smaller than the tolerance for a tie.

A state is *soft* if it may lie between −1 and 1: it is then a multiple of 1/FULL_SCALE, and 0
means unknown. An *activation* is a field plus a tie-breaking bias, times SATURATION_GAIN.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
lazy from fractions import Fraction

import numpy as np

from hopcli.core.arrays import FULL_SCALE, Array
from hopcli.engine.weights import FullWeights, LowRankWeights, Weights

# For weights that are not integers at any scale, as fractions of the largest possible field:
TIE_TOLERANCE = 1e-9  # a field up to this size is a tie
QUANTIZATION_LEVELS = 2.0**50  # the weights are rounded to multiples of its inverse

MAX_FLOAT32_FIELD = 2**21  # leaves room for half-integers and for a flip's change of 2w
MIN_FACTORED_NEURONS = 32  # smaller networks use the full matrix, even if it has factors
MAX_DENOMINATOR = 100_000  # of weights that are recognized as fractions
INTEGER_TOLERANCE = 1e-13  # the relative error up to which a float counts as an integer
# Any nonzero field times this lies outside −1..1, so clipping the product gives its sign.
SATURATION_GAIN = 2.0**16

type SignFunction = Callable[[Array], Array]  # maps activations to states


@dataclass(frozen=True, eq=False)
class AffineMap:
    """The map s → W s + b, where W = M + diag(d), or FᵀF + diag(d) if `is_factored`."""

    matrix: Array  # M, (N, N); or F, (rank, N)
    diagonal: Array  # (N,): d
    bias: Array  # (N,): b
    is_factored: bool

    def __call__(self, states: Array) -> Array:
        """Return W s + b for each row s of the (B, N) `states`."""
        values = states.astype(self.dtype, copy=False)
        fields = values @ self.matrix.T
        if self.is_factored:
            fields = fields @ self.matrix
        if self.has_diagonal:
            buffer = None if values is states else values  # only a copy may be overwritten
            fields += np.multiply(values, self.uniform_diagonal or self.diagonal, out=buffer)
        if self.has_bias:
            fields += self.bias
        return fields

    @property
    def dtype(self) -> np.dtype:
        return self.matrix.dtype

    @cached_property
    def has_bias(self) -> bool:
        return bool(self.bias.any())

    @cached_property
    def has_diagonal(self) -> bool:
        return bool(self.diagonal.any())

    @cached_property
    def uniform_diagonal(self) -> float:
        """The common value of `diagonal`, or 0 if it varies. A scalar multiplies faster."""
        return float(self.diagonal[0]) if np.ptp(self.diagonal) == 0 else 0.0

    @cached_property
    def outgoing_weights(self) -> Array:
        """Wᵀ, (N, N): row j holds the weights from neuron j."""
        weights = self.matrix.T @ self.matrix if self.is_factored else self.matrix.T.copy()
        weights[np.diag_indices(len(weights))] += self.diagonal
        return weights

    def extract_submatrix(self, neurons: Array) -> Array:
        """Return a new matrix of the weights among the indices `neurons`, without `diagonal`."""
        if not self.is_factored:
            return self.matrix[neurons[:, None], neurons]
        factors = self.matrix[:, neurons]
        return factors.T @ factors.copy()  # without the copy, NumPy picks a slower BLAS routine

    def apply_saturation_gain(self) -> AffineMap:
        """Return this map times SATURATION_GAIN, which is exact for a power of two."""
        matrix_gain = SATURATION_GAIN**0.5 if self.is_factored else SATURATION_GAIN
        return AffineMap(
            self.matrix * matrix_gain,
            self.diagonal * SATURATION_GAIN,
            self.bias * SATURATION_GAIN,
            self.is_factored,
        )

    def to_dtype(self, dtype: type) -> AffineMap:
        """Return this map with its arrays converted to `dtype`."""
        return AffineMap(
            np.asarray(self.matrix, dtype),
            np.asarray(self.diagonal, dtype),
            np.asarray(self.bias, dtype),
            self.is_factored,
        )


def clip_to_signs(activations: Array) -> Array:
    """Replace `activations` with their signs in place, four times as fast as `np.sign`."""
    return activations.clip(-1, 1, out=activations)


def _clip_to_signs_with_dead_zone(activations: Array) -> Array:
    """Replace `activations` with their signs in place, and rounding errors with 0.

    The tie bias of an unknown neuron is 0 under the "keep" rule, so it cannot outweigh them.
    """
    dead_zone = SATURATION_GAIN * TIE_TOLERANCE * QUANTIZATION_LEVELS / (2 * FULL_SCALE)
    activations *= np.abs(activations) > dead_zone
    return clip_to_signs(activations)


class ExactFields:
    """The fields W s + b of ±1 neurons, for `weights` and an (N,) `bias`, scaled to integers.

    Attributes:
        field_map: Maps states to fields times `scale`.
        scale: The factor that was applied to the weights and the bias.
        tolerance: The largest scaled field that counts as a tie; 0 if the scaling is exact.
    """

    def __init__(self, weights: Weights, bias: Array) -> None:
        size = len(bias)
        exact_scale: float | None
        if isinstance(weights, LowRankWeights) and _should_use_factors(weights):
            is_factored = True
            factors = weights.factors.astype(float)
            norms = np.sqrt((factors**2).sum(axis=0) / weights.divisor)
            diagonal = weights.diagonal - norms**2
            # By Cauchy–Schwarz, a weight is at most the product of its two neurons' norms.
            max_field = float((norms * norms.sum() + np.abs(diagonal) + np.abs(bias)).max())
            exact_scale = size if weights.is_hebbian and _is_integral(bias * size) else None
            self.scale = exact_scale or QUANTIZATION_LEVELS / (max_field or 1)
            matrix = factors * np.sqrt(self.scale / weights.divisor)
        else:
            is_factored = False
            diagonal = np.zeros(size)
            max_field = float((np.abs(weights.matrix).sum(axis=1) + np.abs(bias)).max())
            exact_scale = _find_exact_scale(weights.matrix, bias, max_field)
            self.scale = exact_scale or QUANTIZATION_LEVELS / max_field
            matrix = np.rint(weights.matrix * self.scale)
        self.tolerance = 0 if exact_scale else round(TIE_TOLERANCE * QUANTIZATION_LEVELS)
        self._max_scaled_field = max_field * self.scale
        dtype = np.float32 if self._max_scaled_field < MAX_FLOAT32_FIELD else float
        self.field_map = AffineMap(
            matrix, np.rint(diagonal * self.scale), np.rint(bias * self.scale), is_factored
        ).to_dtype(dtype)
        self._activation_maps: dict[tuple[str, bool], AffineMap] = {}

    @classmethod
    def from_binary_network(cls, weights: Weights, bias: Array) -> ExactFields:
        """Return the fields of neurons with 0/1 outputs, as a function of their ±1 states."""
        return cls(FullWeights(weights.matrix / 2), bias + weights.matrix.sum(axis=1) / 2)

    def get_activation_map(self, ties: str, is_soft: bool) -> AffineMap:
        """Return the cached map from states to activations under the tie rule `ties`.

        The sign of an activation is the next state. It is 0 only for an unknown neuron that keeps
        its state on a tie. `is_soft` says whether the map must accept soft states.
        """
        if (ties, is_soft) not in self._activation_maps:
            self._activation_maps[ties, is_soft] = self._build_activation_map(ties, is_soft)
        return self._activation_maps[ties, is_soft]

    def _build_activation_map(self, ties: str, is_soft: bool) -> AffineMap:
        """Add a tie bias of half the fields' resolution: constant for "up", times s for "keep"."""
        field_map = self.field_map.to_dtype(float) if is_soft else self.field_map
        tie_bias = self.tolerance + 0.5 / (FULL_SCALE if is_soft else 1)
        if ties != "keep":
            biased_map = replace(field_map, bias=field_map.bias + tie_bias)
        elif field_map.is_factored:
            biased_map = replace(field_map, diagonal=field_map.diagonal + tie_bias)
        else:
            biased_map = replace(field_map, matrix=field_map.matrix.copy())
            biased_map.matrix[np.diag_indices(len(field_map.bias))] += tie_bias
        return biased_map.apply_saturation_gain()

    def get_sign_function(self, is_soft: bool) -> SignFunction:
        """Return the function that turns activations into states, which are soft if `is_soft`."""
        return _clip_to_signs_with_dead_zone if is_soft and self.tolerance else clip_to_signs

    @cached_property
    def thermal_activation_map(self) -> AffineMap:
        """The activation map without a tie bias, for neurons whose noise rules out ties."""
        return self.field_map.apply_saturation_gain()

    @cached_property
    def soft_field_map(self) -> AffineMap:
        """The field map times SATURATION_GAIN, in a dtype that is exact for soft states."""
        fits_float32 = self._max_scaled_field * FULL_SCALE < 4 * MAX_FLOAT32_FIELD
        dtype = np.float32 if fits_float32 else float
        return self.field_map.to_dtype(dtype).apply_saturation_gain()


def _should_use_factors(weights: LowRankWeights) -> bool:
    """Return whether two products with the factors are faster than one with the full matrix."""
    rank, size = weights.factors.shape
    return size >= max(4 * rank, MIN_FACTORED_NEURONS)


def _find_exact_scale(weights: Array, bias: Array, max_field: float) -> float | None:
    """Return a factor that makes `weights` and `bias` integers, or None.

    The candidates are N (Hebb's rule), the grids of the trained rules, six decimal digits and,
    in a small network, a common denominator.
    """
    if not max_field:
        return 1
    size = len(bias)
    arrays = (weights[-1], bias, weights)  # the two small ones reject most scales quickly
    for scale in (size, 2**7, 2**12, 2 * 10**6):
        is_in_range = 1 <= max_field * scale < QUANTIZATION_LEVELS
        if is_in_range and all(_is_integral(array * scale) for array in arrays):
            return scale
    if size >= MIN_FACTORED_NEURONS:
        return None
    return _find_common_denominator(np.append(weights, bias), max_field)


def _find_common_denominator(values: Array, max_field: float) -> int | None:
    """Return the least common denominator of `values`, or None unless they are simple fractions."""
    denominator = 1
    while True:
        max_error = np.abs(values * denominator - np.rint(values * denominator)).max()
        if max_error <= INTEGER_TOLERANCE * max_field * denominator:
            return denominator if max_field * denominator < QUANTIZATION_LEVELS else None
        factor = Fraction(max_error).limit_denominator(MAX_DENOMINATOR // denominator).denominator
        if factor == 1:
            return None
        denominator *= factor


def _is_integral(values: Array) -> bool:
    """Return whether all `values` are integers, up to rounding errors."""
    return bool((np.abs(values - np.rint(values)) <= INTEGER_TOLERANCE * np.abs(values)).all())
