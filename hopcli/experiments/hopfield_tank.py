"""The Hopfield–Tank network, in which neuron (x, i) is on when city x is stop i of a tour."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hopcli.core.arrays import Array
from hopcli.engine.neurons import compute_logistic

BASE_STEP_COUNT = 1_500
BASE_TIME_STEP = 0.07
# The gain rises geometrically, so that the outline of the tour forms before its detail.
GAIN_RANGE = (1.5, 25.0)
# Each restart draws its own penalty: low ones find short tours, and high ones valid tours.
PENALTY_RANGE = (1.8, 3.6)
SELF_FEEDBACK = 0.2
MAX_REWARD = 2.2  # with very few cities, a larger reward would turn extra neurons on
NOISE_SCALE = 0.3
STEPS_PER_NOISE_SAMPLE = 10


@dataclass(frozen=True, eq=False)
class HopfieldTankNetwork:
    """A batch of B networks, whose outputs V lie in [0, 1] and have shape (cities, stops, B).

    E = ½ Σ dₓᵧ Vₓᵢ (Vᵧᵢ₊₁ + Vᵧᵢ₋₁) − b Σ V
        + ½ A [Σₓ (Σᵢ Vₓᵢ − 1)² + Σᵢ (Σₓ Vₓᵢ − 1)²] + c A Σ V (1 − V)

    Here b is `reward` and c is SELF_FEEDBACK. The n² × n² weights are so regular that the field is
    computed without a matrix of them.
    """

    distances: Array  # (cities, cities): d, with a mean of 1
    penalties: Array  # (B,): A

    def compute_field(self, outputs: Array) -> Array:
        """Return −∂E/∂V at `outputs`, in their shape."""
        adjacent_stops = np.roll(outputs, 1, axis=1) + np.roll(outputs, -1, axis=1)
        travel_costs = self.distances @ adjacent_stops.reshape(len(outputs), -1)
        violations = outputs.sum(axis=0, keepdims=True) + outputs.sum(axis=1, keepdims=True) - 2
        violations -= SELF_FEEDBACK * (2 * outputs - 1)
        return self.reward - travel_costs.reshape(outputs.shape) - self.penalties * violations

    @cached_property
    def reward(self) -> Array:
        """b: three times the mean distance from a city to its two nearest neighbors, capped."""
        return np.minimum(3 * _compute_neighbor_distances(self.distances).mean(), MAX_REWARD)


def run_annealing(
    distances: Array, restart_count: int, rng: np.random.Generator, penalty_scale: float = 1
) -> Array:
    """Run `restart_count` networks on (cities, cities) `distances`, and return the valid tours.

    The result is (valid restarts, cities), and holds the index of the city at each stop.
    `penalty_scale` multiplies the penalties, and shortens the time step to match.
    """
    city_count = len(distances)
    penalties = (penalty_scale * rng.uniform(*PENALTY_RANGE, restart_count)).astype(np.float32)
    network = HopfieldTankNetwork(_normalize_distances(distances), penalties)
    shape = (city_count, city_count, restart_count)
    outputs = rng.random(shape, np.float32) * (2 / city_count)

    # The inhibition of a neuron grows with the number of cities, so the time step must shrink.
    time_step = BASE_TIME_STEP * min(1, 30 / city_count) / penalty_scale
    step_count = round(BASE_STEP_COUNT * BASE_TIME_STEP / time_step)
    for step, gain in enumerate(np.geomspace(*GAIN_RANGE, step_count).tolist()):
        if step % STEPS_PER_NOISE_SAMPLE == 0:
            noise = 2 * NOISE_SCALE * rng.standard_normal(shape, np.float32)
        outputs += time_step * (
            compute_logistic(gain * network.compute_field(outputs) + noise) - outputs
        )

    is_on = outputs > 0.5
    has_one_city_per_stop = (is_on.sum(axis=0) == 1).all(axis=0)
    has_one_stop_per_city = (is_on.sum(axis=1) == 1).all(axis=0)
    return is_on.argmax(axis=0).T[has_one_city_per_stop & has_one_stop_per_city]


def _normalize_distances(distances: Array) -> Array:
    """Return `distances` with remote cities moved closer, scaled to a mean of 1.

    Every tour travels to a remote city and back, so moving it changes the rank of no tour.
    """
    neighbor_distances = _compute_neighbor_distances(distances)
    excess = (neighbor_distances - 3 * np.median(neighbor_distances)).clip(0)
    distances = (distances - excess - excess[:, None]).clip(0)
    pair_count = len(distances) * (len(distances) - 1)
    mean_distance = distances.sum() / pair_count or 1
    return (distances / mean_distance).astype(np.float32)


def _compute_neighbor_distances(distances: Array) -> Array:
    """Return the (cities,) mean distance from each city to its two nearest neighbors."""
    return np.sort(distances, axis=1)[:, 1:3].mean(axis=1)
