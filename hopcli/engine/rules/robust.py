"""The robust rule: a discrete Hopfield network trained so that steepest descent undoes corruption.

Steepest descent reaches the nearest pattern if every move that it selects leads toward that
pattern. So training lets a batch of corrupted probes descend on the current weights, treats the
choice of the next move (or of stopping) as a softmax over the energy decreases, and raises the
probability of the correct choices. Unlike predicting every clean pixel at once, this spends the
capacity of the weights only on decisions that the dynamics actually face.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from hopcli.core.arrays import FULL_SCALE, Array, RandomStream, flatten_bitmaps
from hopcli.core.patterns import Patterns
from hopcli.corruption.copies import CopyEstimator
from hopcli.corruption.estimate import OCCLUDE
from hopcli.corruption.sampling import Corruption, flip_pixels
from hopcli.engine.dynamics.steepest import apply_moves, select_moves
from hopcli.engine.learning import Adam, Layer, make_symmetric
from hopcli.engine.networks.hopfield import HopfieldNetwork
from hopcli.engine.rules import classic

MAX_STEPS = 1_000
TRAINING_BUDGET = 5e7  # the limit on steps × N², so that large bitmaps take seconds, not minutes
INITIAL_GAIN = 14.0  # training starts from the projection rule's weights times this
CORE_LEARNING_RATE = 0.4
RESIDUAL_LEARNING_RATE = 1_200.0  # divided by N²
BIAS_LEARNING_RATE = 4.0
WEIGHT_DENOMINATOR = 2**7  # the weights are multiples of its inverse, which makes ties exact

# A batch holds noisy probes, which have flipped pixels, and soft probes from the input stage.
NOISY_BATCH_SIZE = 160
NOISY_MOVES_PER_STEP = 2
NOISE_RANGE = (0.25, 0.38)
EASY_PROBE_INTERVAL = 8  # one noisy probe in this many has only EASY_NOISE
EASY_NOISE = 0.05

SOFT_BATCH_SIZE = 112
SOFT_MOVES_PER_STEP = 4
SOFT_CORRUPTIONS = (
    *({"erase": level} for level in (0.3, 0.45, 0.5, 0.6)),
    *({"occlude": level} for level in (0.4, 0.5)),
    *({"occlude": level, "noise": 0.05} for level in (0.3, 0.5)),
)
SOFT_LOGIT_SCALE = 8.0  # soft pixels leave small margins, so their softmax is sharper
SOFT_LOSS_WEIGHT = 4.0

MAX_LOGIT_GAP = 30  # a larger one would give denormal float32 values, which are slow


@dataclass(eq=False)
class _ProbePool:
    """The training probes of one kind, which occupy the slice `batch_rows` of the batch."""

    probes: Array  # (count, N) float32
    batch_rows: slice
    moves_per_step: int
    next_index: int = 0

    def take_probes(self, count: int) -> Array:
        """Return the next `count` probes, wrapping around at the end of the pool."""
        indices = self.next_index + np.arange(count)
        self.next_index += count
        return self.probes.take(indices, axis=0, mode="wrap")


def train_robust_network(patterns: Patterns) -> HopfieldNetwork:
    """Return a network with symmetric weights and a zero diagonal that stores `patterns`."""
    distinct_states = np.unique(patterns.states, axis=0)
    # A pixel on which all patterns agree carries no information, and needs only a threshold.
    layer = Layer(np.zeros((patterns.size, patterns.size)), -INITIAL_GAIN * distinct_states[0])
    varying_pixels = np.flatnonzero((distinct_states != distinct_states[0]).any(axis=0))
    if len(varying_pixels):
        # Sorting makes the pixels that agree with each other in every pattern adjacent.
        varying_pixels = varying_pixels[np.lexsort(distinct_states[:, varying_pixels])]
        targets = distinct_states[:, varying_pixels].astype(np.float32, order="C")
        step_count = min(MAX_STEPS, int(TRAINING_BUDGET / len(varying_pixels) ** 2))
        pools = _create_probe_pools(patterns, varying_pixels, targets, step_count)
        trained_layer = _train_layer(targets, pools, step_count)
        layer.weights[np.ix_(varying_pixels, varying_pixels)] = trained_layer.weights
        layer.thresholds[varying_pixels] = trained_layer.thresholds

    network = build_quantized_network(layer, WEIGHT_DENOMINATOR)
    if network.is_stable(distinct_states).all():
        return network
    repaired = classic.train_perceptron_network(distinct_states, initial_layer=layer)
    repaired_layer = Layer(repaired.weights.matrix, repaired.thresholds)
    return build_quantized_network(repaired_layer, WEIGHT_DENOMINATOR)


def build_quantized_network(layer: Layer, denominator: int) -> HopfieldNetwork:
    """Return a network with the parameters of `layer`, rounded to multiples of 1/`denominator`."""
    weights = np.rint(layer.weights.astype(float) * denominator) / denominator
    thresholds = np.rint(layer.thresholds.astype(float) * denominator) / denominator
    return HopfieldNetwork.from_weights(weights, thresholds)


def _create_probe_pools(
    patterns: Patterns, pixel_indices: Array, targets: Array, step_count: int
) -> tuple[_ProbePool, _ProbePool]:
    """Return the pools of noisy and soft probes for `step_count` training steps.

    The probes, like the (P, N) `targets`, have only the pixels of `patterns` at `pixel_indices`.
    """
    rng = RandomStream.TRAINING.create_rng(0)
    input_stage = CopyEstimator(patterns, patterns.classes, (OCCLUDE,))
    count_per_corruption = step_count * 3 // 4 + 30
    soft_levels = [
        _sample_soft_probes(input_stage, patterns, corruption, count_per_corruption, rng)[0]
        for corruption in SOFT_CORRUPTIONS
    ]
    soft_candidates = np.vstack(soft_levels)[:, pixel_indices] / np.float32(FULL_SCALE)
    noisy_probes = _sample_noisy_probes(targets, step_count * NOISY_BATCH_SIZE // 4, rng)
    soft_probes = _select_hard_probes(soft_candidates, targets, len(soft_candidates) // 2, rng)
    soft_rows = slice(NOISY_BATCH_SIZE, NOISY_BATCH_SIZE + SOFT_BATCH_SIZE)
    return (
        _ProbePool(noisy_probes, slice(0, NOISY_BATCH_SIZE), NOISY_MOVES_PER_STEP),
        _ProbePool(soft_probes, soft_rows, SOFT_MOVES_PER_STEP),
    )


def _sample_soft_probes(
    input_stage: CopyEstimator,
    patterns: Patterns,
    corruption: Mapping[str, float],
    count: int,
    rng: np.random.Generator,
) -> tuple[Array, Array]:
    """Apply `corruption` and then `input_stage` to `count` random `patterns`.

    Returns the (count, N) probes in units of 1/FULL_SCALE, and the indices of their patterns.
    """
    source_indices = rng.integers(len(patterns), size=count)
    bitmaps = Corruption.from_levels(**corruption).corrupt_bitmaps(
        patterns.pixels[source_indices], rng
    )
    return input_stage.weight_probes(flatten_bitmaps(bitmaps))[0].start_levels, source_indices


def _sample_noisy_probes(patterns: Array, candidate_count: int, rng: np.random.Generator) -> Array:
    """Return the hardest quarter of `candidate_count` noisy copies of the (P, N) `patterns`."""
    sources = patterns.astype(np.int8)[rng.integers(len(patterns), size=candidate_count)]
    flip_probabilities = rng.uniform(*NOISE_RANGE, (candidate_count, 1)).astype(np.float32)
    candidates = flip_pixels(sources, flip_probabilities, rng)
    probes = _select_hard_probes(candidates, patterns, candidate_count // 4, rng)
    # Without some easy probes, a pattern that is far from the others would be neglected.
    easy_count = len(probes[::EASY_PROBE_INTERVAL])
    probes[::EASY_PROBE_INTERVAL] = flip_pixels(sources[:easy_count], EASY_NOISE, rng)
    return probes


def _select_hard_probes(
    candidates: Array, patterns: Array, count: int, rng: np.random.Generator
) -> Array:
    """Return `count` shuffled `candidates`, favoring those almost equally near two `patterns`.

    Such probes are the most informative for training.
    """
    second_overlaps, best_overlaps = np.sort(candidates @ patterns.T, axis=1)[:, -2:].T
    randomized_margins = (best_overlaps - second_overlaps + 2) * rng.random(len(candidates))
    selected_indices = rng.permutation(randomized_margins.argsort()[:count])
    return candidates[selected_indices].astype(np.float32)


def _train_layer(patterns: Array, pools: Sequence[_ProbePool], step_count: int) -> Layer:
    """Fit h = W (s − mean) + bias to the (P, N) `patterns`, on probes from the two `pools`.

    Off the diagonal, W = basis · core · basisᵀ + residual. The small core acts in the span of the
    patterns and learns fast; the residual refines it. Adjacent pixels that agree in every pattern
    form a group with tied weights, so the parameters are indexed by group.
    """
    size = patterns.shape[1]
    mean = patterns.mean(axis=0)
    is_group_start = np.diff(patterns, prepend=0).any(axis=0)
    group_starts = np.flatnonzero(is_group_start)
    group_indices = np.cumsum(is_group_start) - 1  # (N,): the group of each pixel

    basis = classic.compute_orthonormal_basis(patterns).astype(np.float32)[group_starts]
    core = INITIAL_GAIN * np.eye(basis.shape[1], dtype=np.float32)
    residual = np.zeros((len(group_starts), len(group_starts)), np.float32)
    bias = INITIAL_GAIN * mean[group_starts] * (1 - (basis**2).sum(axis=1))
    # A short run has no time to recover from large steps, so its learning rates are lower.
    step_fraction = step_count / MAX_STEPS
    learning_rates = (
        CORE_LEARNING_RATE * step_fraction**0.5,
        RESIDUAL_LEARNING_RATE * step_fraction / max(size, 100) ** 2,
        BIAS_LEARNING_RATE * step_fraction,
    )
    optimizer = Adam((core, residual, bias), learning_rates, step_count)

    def assemble_weights() -> Array:
        group_weights = basis @ core @ basis.T + residual
        return make_symmetric(group_weights[group_indices][:, group_indices])

    batch_sizes = (NOISY_BATCH_SIZE, SOFT_BATCH_SIZE)
    states = np.vstack(
        [pool.take_probes(count) for pool, count in zip(pools, batch_sizes, strict=True)]
    )
    logit_scales = np.repeat(np.array([1, SOFT_LOGIT_SCALE], np.float32), batch_sizes)[:, None]
    loss_weights = np.repeat(np.array([1, SOFT_LOSS_WEIGHT], np.float32), batch_sizes)[:, None]
    for _ in range(step_count):
        weights = assemble_weights()
        centered_states = states - mean
        fields = centered_states @ weights + bias[group_indices]
        field_gradient = _compute_loss_gradient(states, fields * logit_scales, patterns)
        field_gradient *= loss_weights

        # Sum the symmetric weight gradient within groups along both axes. reduceat is fastest
        # along contiguous rows, hence the transposed copy.
        weight_gradient = make_symmetric(centered_states.T @ field_gradient)
        group_gradient = np.add.reduceat(weight_gradient, group_starts, axis=1)
        group_gradient = np.add.reduceat(group_gradient.T.copy(), group_starts, axis=1)
        bias_gradient = np.add.reduceat(field_gradient.sum(axis=0), group_starts)
        optimizer.apply_gradients((basis.T @ group_gradient @ basis, group_gradient, bias_gradient))

        for pool in pools:
            pool_states = states[pool.batch_rows]
            converged_rows = _advance_probes(
                pool_states, fields[pool.batch_rows], weights, pool.moves_per_step
            )
            pool_states[converged_rows] = pool.take_probes(len(converged_rows))
    weights = assemble_weights()
    return Layer(weights, weights @ mean - bias[group_indices])


def _advance_probes(states: Array, fields: Array, weights: Array, move_count: int) -> Array:
    """Apply `move_count` steepest-descent moves to the (B, N) `states` and `fields`, in place.

    Returns the indices of the rows that had converged before the first move.
    """
    row_offsets = np.arange(0, states.size, states.shape[1])
    buffer = np.empty_like(fields)
    changes_by_move = []
    for _ in range(move_count):
        # Recall computes the gain as (sign(h) − s) h. That form rounds differently on these
        # unquantized fields, so it could select another move and change the trained weights.
        gains = np.abs(fields, out=buffer)
        gains -= states * fields
        neurons, new_values, _ = select_moves(gains, fields, row_offsets)
        changes = apply_moves(states, fields, weights, neurons, new_values, row_offsets, buffer)
        changes_by_move.append(changes)
    return np.flatnonzero(changes_by_move[0] == 0)


def _compute_loss_gradient(states: Array, fields: Array, patterns: Array) -> Array:
    """Return the gradient of −log P(the next move leads toward a nearest pattern) in `fields`.

    `states` and `fields` are (B, N), and `patterns` is (P, N). The move that sets a neuron to ±1
    has the logit (±1 − s) h / 2, and stopping has the logit 0. Arrays of shape (2, B, N) hold the
    moves to +1 and then the moves to −1; they are updated in place to avoid allocations.
    """
    size = states.shape[1]
    ones = np.ones((size, 1), np.float32)  # a product with this sums rows faster than sum()

    # A move is correct if any nearest pattern has its value, as the mean of those patterns shows.
    overlaps = patterns @ states.T
    best_overlaps = overlaps.max(axis=0)
    is_nearest = (overlaps == best_overlaps).astype(np.float32)
    nearest_means = (is_nearest / is_nearest.sum(axis=0)).T @ patterns
    is_correct_move = np.array([nearest_means > -0.999, nearest_means < 0.999])
    # Stopping is possible only in a ±1 state, and correct only in a stored pattern.
    can_stop = np.abs(states) @ ones == size
    should_stop = (best_overlaps == size)[:, None]

    upward_lengths = (1 - states) / 2
    move_lengths = np.array([upward_lengths, upward_lengths - 1])
    logits = move_lengths * fields
    max_logits = logits.max(axis=0).max(axis=1, keepdims=True)
    logits -= max_logits
    probabilities = np.exp(np.maximum(logits, -MAX_LOGIT_GAP, out=logits), out=logits)
    probabilities *= move_lengths != 0
    stop_weights = np.exp(-np.minimum(max_logits, MAX_LOGIT_GAP)) * can_stop

    # The gradient in the logits is the softmax over all choices minus that over the correct ones.
    correct_probabilities = probabilities * is_correct_move
    probabilities /= (probabilities @ ones).sum(axis=0) + stop_weights
    correct_probabilities /= (
        (correct_probabilities @ ones).sum(axis=0) + stop_weights * should_stop + 1e-20
    )
    gradient = np.subtract(probabilities, correct_probabilities, out=probabilities)
    gradient *= move_lengths
    return gradient[0] + gradient[1]
