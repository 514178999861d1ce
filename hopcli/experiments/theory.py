"""Theoretical results for Hebb's rule in the limit of many neurons."""

import math

import numpy as np

from hopcli.core.arrays import Array

CRITICAL_LOAD = 0.138
MIN_RETRIEVAL_OVERLAP = 0.1
FIXED_POINT_ITERATIONS = 60


def compute_hebb_error(load: float, keep_diagonal: bool = False) -> float:
    """Return the probability that Gaussian crosstalk of variance `load` outweighs the signal.

    With `keep_diagonal`, a neuron's weight on itself adds `load` to the signal.
    """
    signal = 1 + load if keep_diagonal else 1
    return math.erfc(signal / math.sqrt(2 * load)) / 2


def compute_retrieval_limit(temperatures: Array) -> Array:
    """Return the largest load α that has retrieval states, at each of the (T,) `temperatures`.

    This solves the equations of Amit, Gutfreund and Sompolinsky. With h = m + σz for a normal z,
    they are m = ⟨tanh h/T⟩, q = ⟨tanh² h/T⟩ and σ² = αq / (1 − (1 − q)/T)². Each σ gives the
    overlap m by iteration, and then α. The limit is the largest α over all σ.
    """
    z = np.linspace(-5, 5, 301)
    density = np.exp(-z * z / 2)
    density /= density.sum()
    beta = 1 / np.asarray(temperatures)[:, None]
    sigma = np.linspace(0.01, 0.6, 40)
    overlap = np.ones((len(beta), len(sigma)))
    for _ in range(FIXED_POINT_ITERATIONS):
        mean_states = np.tanh(beta[..., None] * (overlap[..., None] + sigma[:, None] * z))
        overlap = mean_states @ density
    q = mean_states**2 @ density
    loads = (sigma * (1 - beta * (1 - q)).clip(0)) ** 2 / q
    return np.where(overlap > MIN_RETRIEVAL_OVERLAP, loads, 0).max(axis=1)
