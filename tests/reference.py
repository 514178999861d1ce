"""A reference implementation of the dynamics: one probe and one neuron at a time, in plain Python.

States, weights and biases are lists. `off_value` is the value of a neuron that is off, −1 or 0.
"""

import math

DENSE_BETA = 10


def compute_dot_product(left, right):
    return sum(a * b for a, b in zip(left, right, strict=True))


def compute_field(weights, bias, state, neuron):
    return compute_dot_product(weights[neuron], state) + bias[neuron]


def compute_next_value(weights, bias, state, neuron, ties, off_value=-1):
    field = compute_field(weights, bias, state, neuron)
    if field == 0:
        return 1 if ties == "up" else state[neuron]
    return 1 if field > 0 else off_value


def compute_next_state(weights, bias, state, update, ties, order, off_value=-1):
    """Return the state after one step of `update`: "sync", "steepest" or "sequential"."""
    neurons = range(len(state))
    next_values = [compute_next_value(weights, bias, state, i, ties, off_value) for i in neurons]
    if update == "sync":
        return next_values
    state = list(state)
    if update == "steepest":
        unstable_neurons = [i for i in neurons if next_values[i] != state[i]]
        if unstable_neurons:
            neuron = max(
                unstable_neurons, key=lambda i: abs(compute_field(weights, bias, state, i))
            )
            state[neuron] = next_values[neuron]
        return state
    for neuron in order or neurons:
        state[neuron] = compute_next_value(weights, bias, state, neuron, ties, off_value)
    return state


def compute_trajectory(weights, bias, state, update, ties, order=None, off_value=-1):
    """Return every state until one repeats, and the period, which is 0 for a fixed point."""
    states = [list(state)]
    while True:
        next_state = compute_next_state(weights, bias, states[-1], update, ties, order, off_value)
        if next_state in states:
            break
        states.append(next_state)
    period = len(states) - states.index(next_state)
    return (states, 0) if period == 1 else ([*states, next_state], period)


def compute_energy(weights, bias, state):
    weighted_inputs = [compute_dot_product(row, state) for row in weights]
    return -compute_dot_product(state, weighted_inputs) / 2 - compute_dot_product(bias, state)


def compute_dense_logits(patterns, state):
    return [
        DENSE_BETA * (compute_dot_product(pattern, state) - index / len(patterns))
        for index, pattern in enumerate(patterns)
    ]


def compute_dense_energy(patterns, state):
    logits = [DENSE_BETA * compute_dot_product(pattern, state) for pattern in patterns]
    max_logit = max(logits)
    log_sum = max_logit + math.log(sum(math.exp(logit - max_logit) for logit in logits))
    return -log_sum / DENSE_BETA


def compute_dense_next_state(patterns, state):
    logits = compute_dense_logits(patterns, state)
    attention = [math.exp(logit - max(logits)) for logit in logits]
    return [
        1 if compute_dot_product(attention, pixel_values) > 0 else -1
        for pixel_values in zip(*patterns, strict=True)
    ]
