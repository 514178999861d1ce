"""The storage rule of the bidirectional associative memory (BAM)."""

from functools import partial

import numpy as np

from hopcli.core.arrays import Array, RandomStream
from hopcli.corruption.sampling import flip_pixels
from hopcli.engine import learning
from hopcli.engine.learning import Adam, Layer
from hopcli.engine.networks.bidirectional import BidirectionalNetwork
from hopcli.engine.networks.hopfield import HopfieldNetwork
from hopcli.engine.rules.robust import build_quantized_network

KOSKO_LAYER_LIMIT = 64  # smaller layers keep Kosko's weights, if those make every pair stable
MAX_STEPS = 500
TRAINING_BUDGET = 2e8  # the limit on steps × weights
BATCH_SIZE = 128
MAX_NOISE = 0.3  # each training probe has a flip probability from 0 to this
WEIGHT_LEARNING_RATE = 3.0  # divided by the size of the larger layer
BIAS_LEARNING_RATE = 0.1
MAX_REPAIR_EPOCHS = 2_000
REPAIR_MARGIN = 0.5
WEIGHT_DENOMINATOR = 2**12  # trained weights are multiples of its inverse, which makes ties exact


def train_bam_network(keys: Array, values: Array) -> BidirectionalNetwork:
    """Return a network that associates the (P, K) `keys` with the (P, V) `values`, both ±1."""
    key_size, value_size = keys.shape[1], values.shape[1]
    pairs = np.hstack([keys, values])
    if max(key_size, value_size) < KOSKO_LAYER_LIMIT:
        kosko_network = HopfieldNetwork.from_weights(
            _build_bipartite_matrix(values.T.astype(float) @ keys)
        )
        if kosko_network.is_stable(pairs).all():
            return BidirectionalNetwork.from_network(kosko_network, key_size)
    layer = _train_on_noisy_pairs(pairs.astype(np.float32), key_size)
    layer = _repair_unstable_pairs(layer, pairs, key_size)
    return BidirectionalNetwork.from_network(
        build_quantized_network(layer, WEIGHT_DENOMINATOR), key_size
    )


def _train_on_noisy_pairs(pairs: Array, key_size: int) -> Layer:
    """Fit a logistic regression of each layer on noisy copies of the other, with shared weights.

    Each row of `pairs` is a key of `key_size` values followed by its target. Training is needed
    because Kosko's sum of outer products fails on similar bitmaps, just as Hebb's rule does.
    """
    rng = RandomStream.TRAINING.create_rng(0)
    mean = pairs.mean(axis=0)
    weights = np.zeros((pairs.shape[1] - key_size, key_size), np.float32)
    bias = np.zeros_like(mean)
    learning_rates = WEIGHT_LEARNING_RATE / max(*weights.shape, 20), BIAS_LEARNING_RATE
    step_count = min(MAX_STEPS, int(TRAINING_BUDGET / weights.size))
    optimizer = Adam((weights, bias), learning_rates, step_count)
    for _ in range(step_count):
        clean_pairs = pairs[rng.integers(len(pairs), size=BATCH_SIZE)]
        flip_probabilities = MAX_NOISE * rng.random((BATCH_SIZE, 1))
        centered_pairs = flip_pixels(clean_pairs, flip_probabilities, rng) - mean
        noisy_keys, noisy_values = np.hsplit(centered_pairs, [key_size])
        fields = np.hstack([noisy_values @ weights, noisy_keys @ weights.T]) + bias
        errors = np.tanh(fields) - clean_pairs
        key_errors, value_errors = errors[:, :key_size], errors[:, key_size:]
        weight_gradient = value_errors.T @ noisy_keys + noisy_values.T @ key_errors
        optimizer.apply_gradients((weight_gradient, errors.sum(axis=0)))
    matrix = _build_bipartite_matrix(weights)
    return Layer(matrix, matrix @ mean - bias)


def _repair_unstable_pairs(layer: Layer, pairs: Array, key_size: int) -> Layer:
    """Apply the perceptron rule to the neurons that are unstable in any of the clean `pairs`.

    It can fail, since each neuron sees only the other layer.
    """
    weight_mask = _build_bipartite_matrix(np.ones((pairs.shape[1] - key_size, key_size)))
    return learning.train_autoassociator(
        layer,
        pairs,
        partial(learning.compute_perceptron_error, margin=REPAIR_MARGIN),
        margin=REPAIR_MARGIN,
        max_epochs=min(MAX_REPAIR_EPOCHS, int(TRAINING_BUDGET / weight_mask.size)),
        constrain_update=lambda update: learning.make_symmetric(update) * weight_mask,
    )


def _build_bipartite_matrix(weights: Array) -> Array:
    """Return the symmetric matrix over [key, value] for the (V, K) `weights` between the layers."""
    value_size, key_size = weights.shape
    key_block = np.zeros((key_size, key_size))
    value_block = np.zeros((value_size, value_size))
    return np.block([[key_block, weights.T], [weights, value_block]])
