"""The textbook storage rules.

Each takes (P, N) ±1 `patterns` and returns a network. The diagonal of its weights is zero unless
`keep_diagonal` is true.
"""

from functools import partial

import numpy as np

from hopcli.core.arrays import Array
from hopcli.core.errors import HopcliError
from hopcli.engine import learning
from hopcli.engine.learning import Layer, make_symmetric
from hopcli.engine.networks.hopfield import HopfieldNetwork
from hopcli.engine.neurons import Neuron
from hopcli.engine.weights import LowRankWeights

MAX_EPOCHS = 20_000
TRAINING_BUDGET = 3e10  # the multiplications that an error-correction rule may use: a few seconds
MIN_SINGULAR_VALUE = 1e-6  # a smaller one is a rounding error


def build_hebb_network(patterns: Array, keep_diagonal: bool = False) -> HopfieldNetwork:
    """Store `patterns` by Hebb's rule, W = (1/N) Σ ξξᵀ."""
    size = patterns.shape[1]
    return HopfieldNetwork.from_weights(LowRankWeights.from_factors(patterns, size, keep_diagonal))


def build_covariance_network(patterns: Array, keep_diagonal: bool = False) -> HopfieldNetwork:
    """Store `patterns` by Tsodyks and Feigel'man's rule, converted from 0/1 to ±1 neurons.

    For 0/1 patterns with the mean a, W = Σ (ξ − a)(ξ − a)ᵀ / (N a (1 − a)) gives the foreground a
    field near 1 − a and the background a field near −a. The threshold lies halfway between.
    """
    size = patterns.shape[1]
    is_foreground = patterns > 0
    activity = float(is_foreground.mean())
    if not 0 < activity < 1:
        raise HopcliError(
            "`rule=covariance` needs both foreground and background pixels; use another rule"
        )
    # A 0/1 output is (s + 1) / 2, which halves the weights and moves their sum into the threshold.
    divisor = 2 * size * activity * (1 - activity)
    weights = LowRankWeights.from_factors(is_foreground - activity, divisor, keep_diagonal)
    thresholds = 0.5 - activity - weights.multiply_outputs(np.ones(size))
    return HopfieldNetwork.from_weights(weights, thresholds)


def build_storkey_network(patterns: Array, keep_diagonal: bool = False) -> HopfieldNetwork:
    """Store `patterns` one at a time by Storkey's rule.

    Each adds Δwᵢⱼ = (ξᵢξⱼ − ξᵢhⱼᵢ − hᵢⱼξⱼ) / N, where hᵢⱼ = Σ wᵢₖξₖ over k ≠ i, j.
    """
    size = patterns.shape[1]
    off_diagonal = np.zeros((size, size))
    diagonal = np.zeros(size)
    for pattern in patterns.astype(float):
        # With the full field h and r = ξ/2 − h, the update is (ξrᵀ + rξᵀ + 2W) / N. The term 2W
        # accounts for omitting j from hᵢⱼ and i from hⱼᵢ.
        residual = pattern / 2 - off_diagonal @ pattern
        off_diagonal *= 1 + 2 / size
        off_diagonal += np.column_stack([pattern, residual]) @ np.stack([residual, pattern]) / size
        diagonal += off_diagonal.diagonal()
        np.fill_diagonal(off_diagonal, 0)
    weights = make_symmetric(off_diagonal)
    if keep_diagonal:
        np.fill_diagonal(weights, diagonal)
    return HopfieldNetwork.from_weights(weights)


def build_projection_network(patterns: Array, keep_diagonal: bool = False) -> HopfieldNetwork:
    """Store `patterns` by the pseudo-inverse rule, in which W projects onto their span."""
    size = patterns.shape[1]
    basis = compute_orthonormal_basis(patterns).T
    if len(basis) == size:  # W = I, and any other basis would only add rounding errors
        basis = np.eye(size)
    return HopfieldNetwork.from_weights(LowRankWeights.from_factors(basis, 1, keep_diagonal))


def build_newhop_network(patterns: Array, keep_diagonal: bool = True) -> HopfieldNetwork:
    """Store `patterns` as MATLAB's newhop does, after Li, Michel and Porod.

    The design always keeps its diagonal, so `keep_diagonal` is ignored.
    """
    last_pattern = patterns[-1].astype(float)
    basis = compute_orthonormal_basis(patterns - last_pattern)
    span_eigenvalue = np.exp(0.15)
    complement_eigenvalue = np.exp(-1.5)
    eigenvalue_gap = span_eigenvalue - complement_eigenvalue
    diagonal = complement_eigenvalue + eigenvalue_gap * (basis**2).sum(axis=1)
    weights = LowRankWeights(basis.T, 1 / eigenvalue_gap, diagonal)
    orthogonal_component = last_pattern - basis @ (last_pattern @ basis)
    inputs = 1.1 * (1 - complement_eigenvalue) * orthogonal_component
    return HopfieldNetwork.from_weights(weights, inputs=inputs, neuron=Neuron("satlins"))


def train_perceptron_network(
    patterns: Array, keep_diagonal: bool = False, initial_layer: Layer | None = None
) -> HopfieldNetwork:
    """Store `patterns` by the perceptron rule with a margin of 1, from zero or `initial_layer`."""
    compute_error = partial(learning.compute_perceptron_error, margin=1.0)
    return _train_network(patterns, keep_diagonal, compute_error, 1.0, initial_layer)


def train_delta_network(patterns: Array, keep_diagonal: bool = False) -> HopfieldNetwork:
    """Store `patterns` by gradient descent on the squared error of tanh neurons."""
    return _train_network(patterns, keep_diagonal, learning.compute_delta_error, margin=1.0)


def train_widrow_hoff_network(patterns: Array, keep_diagonal: bool = False) -> HopfieldNetwork:
    """Store `patterns` by gradient descent on the squared error of linear neurons."""
    return _train_network(patterns, keep_diagonal, learning.compute_widrow_hoff_error, margin=0.9)


def compute_orthonormal_basis(vectors: Array) -> Array:
    """Return an (N, rank) orthonormal basis for the rows of `vectors`, which may be dependent."""
    _, singular_values, directions = np.linalg.svd(vectors.astype(float), full_matrices=False)
    return directions[singular_values > MIN_SINGULAR_VALUE].T


def _train_network(
    patterns: Array,
    keep_diagonal: bool,
    compute_error: learning.ErrorFunction,
    margin: float,
    initial_layer: Layer | None = None,
) -> HopfieldNetwork:
    """Train symmetric weights by error correction until every ξh > `margin`, within the budget."""
    pattern_count, size = patterns.shape
    epoch_cost = size**2 * (pattern_count + 40)  # updating the weights costs about 40 patterns
    layer = learning.train_autoassociator(
        initial_layer or Layer.create_zeros(size, size),
        patterns,
        compute_error,
        margin=margin,
        max_epochs=min(MAX_EPOCHS, int(TRAINING_BUDGET / epoch_cost) + 20),
        constrain_update=partial(make_symmetric, keep_diagonal=keep_diagonal),
    )
    return HopfieldNetwork.from_weights(layer.weights, layer.thresholds)
