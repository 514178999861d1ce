"""Asynchronous passes over sign neurons with pairwise weights, one block of neurons at a time.

Within a block, each neuron sees the new states of the neurons before it. With L as the strictly
lower triangle of the block's weights, that is the triangular system new = sign(h + L (new − old)).
Both solvers here give exactly the result of updating one neuron at a time.

States are stored transposed, as (N, B), so that the values of one neuron are contiguous.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hopcli.core.arrays import Array
from hopcli.engine.dynamics.steppers import ClampMixin, OrderFunction
from hopcli.engine.exact import SATURATION_GAIN, AffineMap, SignFunction, clip_to_signs

MIN_SUBSTITUTION_PROBES = 2_000  # from this many probes, substitution is the faster solver
BLOCK_VALUES = 2**14  # the target for neurons × probes in a block, within the next two limits
MIN_BLOCK_NEURONS = 25
MAX_BLOCK_NEURONS = 128
SCAN_BLOCK_VALUES = 2**16  # the same target for scans, in which the neurons' order is irrelevant
TILE_PROBES = 256  # this many probes are transposed or multiplied together, within the cache
MAX_UNPACKED_MULTIPLICATIONS = 10**6  # up to this, OpenBLAS multiplies without packing
CLAMP_FIELD = np.float32(1e37)  # outweighs any other field

_STRICT_LOWER_TRIANGLE = np.tri(MAX_BLOCK_NEURONS, k=-1, dtype=np.float32)


@dataclass(frozen=True, eq=False)
class ThermalNoise:
    """The noise that stochastic neurons add to their fields during the first `step_count` steps."""

    draw_noise: Callable[[int, tuple[int, ...]], Array]  # takes the step number and a shape
    step_count: float
    activation_map: AffineMap  # without a tie bias


class BlockAsynchronousStepper(ClampMixin):
    """Takes one pass over the neurons per step, in the order from `get_update_order`.

    A neuron's next state is `sign_function` of its value under `activation_map`. While
    `thermal_noise` applies, no state counts as stable.
    """

    def __init__(
        self,
        states: Array,
        activation_map: AffineMap,
        sign_function: SignFunction,
        get_update_order: OrderFunction,
        thermal_noise: ThermalNoise | None = None,
    ) -> None:
        self._activation_map = activation_map
        self._sign_function = sign_function
        self._get_update_order = get_update_order
        self._thermal_noise = thermal_noise
        self._thermal_steps_left = thermal_noise.step_count if thermal_noise else 0

        # Factored weights read the states only through their overlaps, so int8 states stay int8.
        dtype = states.dtype if activation_map.is_factored else activation_map.dtype
        self._states_by_neuron: Array = np.empty(states.T.shape, dtype)
        for tile in _make_slices(len(states), TILE_PROBES):
            self._states_by_neuron[:, tile] = states[tile].T

        self._storage: Array = np.empty(0, activation_map.dtype)
        rank = len(activation_map.matrix) if activation_map.is_factored else 0
        self._partition_buffers(np.zeros((rank, len(states)), np.int8))
        if activation_map.is_factored:
            for neurons in self._scan_blocks:
                self._accumulate_overlaps(neurons, self._load_block(neurons))

    @property
    def states(self) -> Array:
        return self._states_by_neuron.T

    def find_unstable_rows(self) -> Array:
        is_unstable = np.full(len(self.states), self._thermal_steps_left > 0)
        for neurons in self._scan_blocks:
            if is_unstable.all():
                break
            is_unstable |= self._find_unstable_neurons(neurons).any(axis=0)
        return is_unstable

    def keep_rows(self, rows: Array) -> None:
        super().keep_rows(rows)
        self._states_by_neuron = self._states_by_neuron.take(rows, axis=1)
        self._partition_buffers(self._overlaps.take(rows, axis=1))

    def take_step(self, step: int) -> None:
        order = self._get_update_order(step)
        noise = self._thermal_noise if self._thermal_steps_left > 0 else None
        activation_map = noise.activation_map if noise else self._activation_map
        use_substitution = (
            len(self.states) >= MIN_SUBSTITUTION_PROBES and self._sign_function is clip_to_signs
        )
        for block in _make_slices(len(order), self._block_size):
            neurons = order[block]
            old_states = self._load_block(neurons)
            lower_weights = activation_map.extract_submatrix(neurons)
            lower_weights *= _STRICT_LOWER_TRIANGLE[: len(neurons), : len(neurons)]
            activations = self._compute_activations(
                activation_map, neurons, old_states, lower_weights if use_substitution else None
            )
            if noise:  # rounded to half-integers, so that no activation is a tie
                activations += SATURATION_GAIN * (
                    np.floor(noise.draw_noise(step, old_states.shape)) + 0.5
                )
            if use_substitution:
                new_states = _solve_by_substitution(activations, lower_weights)
            else:
                new_states = _solve_by_iteration(
                    activations, lower_weights, old_states, self._sign_function
                )
            self._states_by_neuron[neurons] = new_states
            if activation_map.is_factored:
                state_changes = np.subtract(new_states, old_states, out=old_states)
                self._accumulate_overlaps(neurons, state_changes)
        self._thermal_steps_left -= 1

    def _partition_buffers(self, overlaps: Array) -> None:
        """Choose the block sizes and the buffers for the probes that have these `overlaps`.

        `overlaps`, (rank, B), is F s for factored weights, and has no rows otherwise. All blocks
        reuse two buffers, because a new array for each would have to be paged in. `_operands`
        holds `_overlaps` above `_block_states`, so that one product can read both, and
        `_product_buffer` receives the products.
        """
        rank, probe_count = overlaps.shape
        size = len(self._states_by_neuron)
        preferred_block_size = max(BLOCK_VALUES // probe_count, MIN_BLOCK_NEURONS, rank)
        self._block_size = min(preferred_block_size, MAX_BLOCK_NEURONS)
        scan_block_size = min(max(SCAN_BLOCK_VALUES // probe_count, self._block_size), size)
        self._scan_blocks = _make_slices(size, scan_block_size)

        shape = (2, rank + scan_block_size, probe_count)
        value_count = math.prod(shape)
        if self._storage.size < value_count:
            self._storage = np.empty(value_count, self._storage.dtype)
        buffers = self._storage[:value_count].reshape(shape)
        self._operands = buffers[0]
        self._product_buffer = buffers[1]
        self._overlaps = self._operands[:rank]
        self._block_states = self._operands[rank:]
        self._overlaps[:] = overlaps

    def _load_block(self, neurons: Array | slice) -> Array:
        """Copy the states of `neurons` into `_block_states`, and return that (neurons, B) copy."""
        states = self._states_by_neuron[neurons]
        block_states = self._block_states[: len(states)]
        block_states[:] = states
        return block_states

    def _find_unstable_neurons(self, neurons: slice) -> Array:
        """Return (neurons, B) booleans: whether each of `neurons` would change."""
        activation_map = self._activation_map
        states = self._states_by_neuron[neurons]
        if states.dtype != np.int8 or activation_map.has_bias:
            block_states = self._load_block(neurons)
            activations = self._compute_activations(activation_map, neurons, block_states)
            return self._sign_function(activations) != states
        # The weights are factored and the states are ±1. Since s² = 1, the test s (FᵀF s + d s) < 0
        # is a comparison with −d, and the block need not be loaded.
        factors = activation_map.matrix[:, neurons]
        margins = _multiply_tiled(factors.T, self._overlaps, self._product_buffer)
        margins *= states
        return margins < -activation_map.diagonal[neurons, None]

    def _accumulate_overlaps(self, neurons: Array | slice, values: Array) -> None:
        """Add the contribution of the (neurons, B) `values` of `neurons` to `_overlaps`."""
        factors = self._activation_map.matrix[:, neurons]
        self._overlaps += _multiply_tiled(factors, values, self._product_buffer)

    def _compute_activations(
        self,
        activation_map: AffineMap,
        neurons: Array | slice,
        block_states: Array,
        excluded_weights: Array | None = None,
    ) -> Array:
        """Return the (neurons, B) activations of `neurons`, as a view of `_product_buffer`.

        `block_states` is the result of `_load_block(neurons)`. `excluded_weights`, if not None, is
        subtracted from the weights among `neurons`, which must then be an index array.
        """
        buffer = self._product_buffer
        if not activation_map.is_factored:
            weights = activation_map.matrix[neurons]
            if excluded_weights is not None:
                weights[:, neurons] -= excluded_weights  # in a copy, made by the index array
            activations = _multiply_tiled(weights, self._states_by_neuron, buffer)
        elif excluded_weights is not None:
            block_weights = np.diag(activation_map.diagonal[neurons]) - excluded_weights
            weights = np.hstack([activation_map.matrix[:, neurons].T, block_weights])
            activations = _multiply_tiled(weights, self._operands[: weights.shape[1]], buffer)
        else:
            factors = activation_map.matrix[:, neurons]
            activations = _multiply_tiled(factors.T, self._overlaps, buffer)
            diagonal = activation_map.uniform_diagonal or activation_map.diagonal[neurons, None]
            activations += block_states * diagonal
        if activation_map.has_bias:
            activations += activation_map.bias[neurons, None]
        if self.clamp_values is not None:
            activations += CLAMP_FIELD * self.clamp_values.T[neurons]
        return activations


def _make_slices(count: int, length: int) -> list[slice]:
    """Return consecutive slices of at most `length` items that cover `count` items."""
    return [slice(start, start + length) for start in range(0, count, length)]


def _multiply_tiled(left: Array, right: Array, buffer: Array) -> Array:
    """Return `left @ right`, written into the first rows of `buffer`.

    OpenBLAS multiplies small matrices without packing them, which is twice as fast. So `right` is
    split into tiles of columns if that brings the products under the limit.
    """
    product = buffer[: len(left)]
    column_count = right.shape[1]
    tiled_count = 0
    if left.size * TILE_PROBES <= MAX_UNPACKED_MULTIPLICATIONS < left.size * column_count:
        tiled_count = column_count - column_count % TILE_PROBES
        right_tiles = _to_tiles(right[:, :tiled_count])
        np.matmul(left, right_tiles, _to_tiles(product[:, :tiled_count]))
    np.matmul(left, right[:, tiled_count:], product[:, tiled_count:])
    return product


def _to_tiles(matrix: Array) -> Array:
    """Return a (tiles, rows, TILE_PROBES) view of `matrix`."""
    return matrix.reshape(len(matrix), -1, TILE_PROBES).swapaxes(0, 1)


def _solve_by_substitution(activations: Array, lower_weights: Array) -> Array:
    """Solve a block by forward substitution, which needs the least arithmetic.

    `activations`, (neurons, B), holds h − L old. Each row in turn is overwritten with its new
    states, and the array is returned. `lower_weights`, L, is modified.
    """
    # With a unit diagonal, one product adds the row's own activation to L new.
    np.fill_diagonal(lower_weights, 1)
    # Typed bounds and positional outputs minimize the overhead of each call in the loop.
    lower_bound = np.array(-1, activations.dtype)
    upper_bound = np.array(1, activations.dtype)
    row_buffer = np.empty_like(activations[0])
    for stop, row in enumerate(activations, 1):
        lower_weights[stop - 1, :stop].dot(activations[:stop], row_buffer)
        row_buffer.clip(lower_bound, upper_bound, row)
    return activations


def _solve_by_iteration(
    activations: Array, lower_weights: Array, old_states: Array, sign_function: SignFunction
) -> Array:
    """Solve a block by fixed-point iteration, which needs the fewest NumPy calls.

    `activations`, h, and `old_states` are (neurons, B), and `lower_weights` is L. Each iteration
    makes at least one more neuron correct, and usually all of them.
    """
    new_states = guess = sign_function(activations.copy())
    pending_columns = np.arange(old_states.shape[1])  # the probes that `guess` still covers
    while True:
        next_guess = lower_weights @ (guess - old_states)
        next_guess += activations
        next_guess = sign_function(next_guess)
        changed_columns = (next_guess != guess).any(axis=0).nonzero()[0]
        if not len(changed_columns):
            return new_states
        pending_columns = pending_columns[changed_columns]
        guess = next_guess.take(changed_columns, axis=1)
        activations = activations.take(changed_columns, axis=1)
        old_states = old_states.take(changed_columns, axis=1)
        new_states[:, pending_columns] = guess
