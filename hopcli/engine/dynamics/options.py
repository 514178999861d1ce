"""The options of a run, and the step limits, temperatures and update orders that they imply."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from hopcli.core import bits
from hopcli.core.arrays import Array, RandomStream, map_chunks
from hopcli.core.errors import HopcliError, check_choice

UPDATE_SCHEDULES = ("steepest", "random", "sequential", "single", "sync", "continuous")
RANDOM_ORDER_UPDATES = ("random", "single")  # the updates that visit the neurons in a random order
THERMAL_UPDATES = (*RANDOM_ORDER_UPDATES, "sequential")  # the updates that support a temperature
TIE_RULES = ("keep", "up")

DEFAULT_MAX_STEPS = 1_000
DEFAULT_MAX_EULER_STEPS = 20_000
DEFAULT_THERMAL_PASSES = 100
DEFAULT_ORDER_COUNT = 40  # the number of random update orders among which copies of a probe rotate
NEURON_DRAW_BATCH_SIZE = 1_024  # the "single" update draws this many neuron indices at a time


@dataclass(frozen=True, kw_only=True)
class Dynamics:
    """The options of one run. Construction raises HopcliError if they are incompatible."""

    update: str  # one of UPDATE_SCHEDULES
    ties: str = "keep"  # one of TIE_RULES
    seed: int = 0
    order: Sequence[int] | None = None  # the neuron indices of a "sequential" pass, from 0
    max_steps: int | None = None
    temperature: float = 0.0
    anneal: bool = False
    gain: float | None = None  # of the neurons under the "continuous" update
    raw: bool = False  # whether to skip the input stage
    clamp: bool = False  # whether the neurons that are known in the probe keep their values
    orders: int | None = None  # the number of random update orders to spread the probes over
    order_index: int = 0  # which random update order this chunk of probes follows

    def __post_init__(self) -> None:
        check_choice("update", self.update, UPDATE_SCHEDULES)
        check_choice("tie rule", self.ties, TIE_RULES)
        if self.temperature and self.update not in THERMAL_UPDATES:
            raise HopcliError("`temperature` needs `update=random`, sequential or single")
        if self.anneal and not self.temperature:
            raise HopcliError("`anneal` needs an initial `temperature` above 0")
        if self.order is not None and self.update != "sequential":
            raise HopcliError("`order` needs `update=sequential`")
        if self.gain is not None and not (self.update == "continuous" and self.gain > 0):
            raise HopcliError("`gain` must be above 0, and needs `update=continuous`")

    def get_step_limit(self, size: int) -> int:
        """Return `max_steps`, or its default for a network of `size` neurons."""
        if self.max_steps is not None:
            return self.max_steps
        if self.update == "steepest":
            return max(10 * size, DEFAULT_MAX_STEPS)
        if self.update == "continuous":
            return DEFAULT_MAX_EULER_STEPS
        has_fixed_temperature = self.temperature and not self.anneal
        pass_count = DEFAULT_THERMAL_PASSES if has_fixed_temperature else DEFAULT_MAX_STEPS
        return pass_count * self._count_steps_per_pass(size)

    def count_thermal_steps(self, size: int) -> float:
        """Return how many steps have thermal noise in a network of `size` neurons.

        Annealing leaves the last fifth of `max_steps` at zero temperature, for convergence.
        """
        if not self.anneal:
            return math.inf if self.temperature else 0
        if self.max_steps is None:
            return DEFAULT_THERMAL_PASSES * self._count_steps_per_pass(size)
        return self.max_steps * 4 // 5

    def compute_temperature(self, step: int, size: int) -> float:
        """Return the temperature at `step`, a thermal step of a network of `size` neurons."""
        return self.temperature * (1 - step / self.count_thermal_steps(size))

    def _count_steps_per_pass(self, size: int) -> int:
        return size if self.update == "single" else 1

    def assign_order_indices(self, initial_states: Array) -> Array:
        """Return the (B,) indices of the random update orders for the (B, N) `initial_states`.

        Distinct probes share one order, which is fast and makes each result independent of its
        batch. Copies of a probe are separate trials, so they rotate among several orders.
        """
        probe_count = len(initial_states)
        if (
            self.update not in RANDOM_ORDER_UPDATES
            or self.orders == 1
            or self.temperature
            or probe_count < 2
        ):
            return np.zeros(probe_count, np.intp)
        if self.orders:
            return RandomStream.ORDER.create_rng(self.seed).permutation(probe_count) % self.orders
        hashes = map_chunks(
            lambda states: bits.hash_rows(bits.pack_rows(states > 0)), initial_states
        )
        are_all_distinct = np.diff(np.sort(hashes)).all()
        if are_all_distinct:
            return np.zeros(probe_count, np.intp)
        sort_indices = hashes.argsort(kind="stable")
        sorted_hashes = hashes[sort_indices]
        earlier_copy_counts = np.arange(probe_count) - np.searchsorted(sorted_hashes, sorted_hashes)
        return earlier_copy_counts[sort_indices.argsort()] % DEFAULT_ORDER_COUNT

    def get_update_order(self, size: int, step: int) -> Array:
        """Return the indices of the neurons, out of `size`, that `step` updates, in order."""
        if self.update == "single":
            batch_index, offset = divmod(step, NEURON_DRAW_BATCH_SIZE)
            return _draw_neurons(size, self.seed, batch_index, self.order_index)[offset, None]
        if self.update == "random":
            return _draw_permutation(size, self.seed, step, self.order_index)
        return np.arange(size) if self.order is None else np.asarray(self.order)


@lru_cache(maxsize=32)  # every chunk of a batch requests the same few orders
def _draw_permutation(size: int, seed: int, step: int, order_index: int) -> Array:
    """Return the order of one pass. An odd `order_index` reverses the even one before it."""
    pair_index, is_reversed = divmod(order_index, 2)
    stream_keys = (step, pair_index) if pair_index else (step,)
    permutation = RandomStream.ORDER.create_rng(seed, *stream_keys).permutation(size)
    return permutation[::-1] if is_reversed else permutation


@lru_cache(maxsize=32)
def _draw_neurons(size: int, seed: int, batch_index: int, order_index: int) -> Array:
    """Return a batch of neuron indices, drawn with replacement."""
    rng = RandomStream.ORDER.create_rng(seed, batch_index, order_index)
    return rng.integers(size, size=NEURON_DRAW_BATCH_SIZE)
