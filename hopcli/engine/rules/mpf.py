"""The minimum probability flow (MPF) rule of Hillar, Sohl-Dickstein and Koepsell."""

import numpy as np

from hopcli.core.arrays import Array
from hopcli.engine.learning import Adam, make_symmetric
from hopcli.engine.networks.hopfield import HopfieldNetwork

MIN_STEPS = 60
MAX_STEPS = 3_000
TRAINING_BUDGET = 3e10  # the limit on multiplications, unless MIN_STEPS need more
LEARNING_RATE = 0.4  # divided by the greater of √N and N/8
TARGET_FLOW = 1e-3  # training stops below this mean flow per neuron, once every ξh exceeds 1
MIN_LOG_FLOW = -40  # relative to the largest flow; keeps float32 from underflowing


def train_mpf_network(patterns: Array) -> HopfieldNetwork:
    """Store the (P, N) ±1 `patterns` by minimizing K = Σ exp(−ξᵢhᵢ).

    K is the probability flow from each pattern to the states one flip away.
    """
    pattern_count, size = patterns.shape
    samples = patterns.astype(np.float32)
    weights = np.zeros((size, size), np.float32)
    thresholds = np.zeros(size, np.float32)
    step_cost = size**2 * (pattern_count + 100)  # the optimizer costs about 100 patterns
    step_count = int(np.clip(TRAINING_BUDGET / step_cost, MIN_STEPS, MAX_STEPS))
    learning_rate = LEARNING_RATE / max(size**0.5, size / 8)
    optimizer = Adam([weights, thresholds], [learning_rate, learning_rate], step_count)
    for _ in range(step_count):
        margins = samples * (samples @ weights - thresholds)
        min_margin = margins.min()
        relative_flows = np.exp(np.maximum(min_margin - margins, MIN_LOG_FLOW))
        mean_relative_flow = relative_flows.mean()
        if min_margin > 1 and mean_relative_flow * np.exp(-min_margin) < TARGET_FLOW:
            break
        # Descend log K, whose gradient does not vanish as K does.
        errors = samples * relative_flows / mean_relative_flow
        optimizer.apply_gradients([-make_symmetric(samples.T @ errors), errors.sum(axis=0)])
    return HopfieldNetwork.from_weights(weights.astype(float), thresholds.astype(float))
