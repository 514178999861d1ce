"""Steepest descent: each step makes the single-neuron move that lowers the energy most.

Setting a neuron with state s and field h to sign(h) lowers the energy by the *gain* |h| − s h.
After a move, the fields are corrected with one row of weights instead of being recomputed.

`select_moves` and `apply_moves` implement this in floats, both for recall from soft states and
for training the `robust` rule. Recall from ±1 states uses the faster integers of `FlipTable`.
"""

import numpy as np

from hopcli.core.arrays import Array, split_rows, to_bipolar
from hopcli.engine.dynamics.steppers import ClampMixin
from hopcli.engine.exact import SATURATION_GAIN, AffineMap

MAX_INT16_FIELD = 2**14
MAX_INT32_FIELD = 2**29
# Above this many neurons, 16-bit cells save more time than packing the move into the cell.
MAX_PACKED_NEURONS = 500


def select_moves(gains: Array, fields: Array, row_offsets: Array) -> tuple[Array, Array, Array]:
    """Return each row's neuron with the largest gain, the sign of its field, and the gain, as (B,).

    `gains` and `fields` are C-contiguous (B, N) floats, and no gain is negative. `row_offsets`
    (B,) holds the flat index of each row's first element. The lowest index wins a tie.
    """
    # Nonnegative floats have the same order as their bits, and argmax is faster on integers.
    neurons = gains.view(f"i{gains.itemsize}").argmax(axis=1)
    flat_indices = row_offsets + neurons
    return neurons, np.sign(fields.take(flat_indices)), gains.take(flat_indices)


def apply_moves(
    states: Array,
    fields: Array,
    outgoing_weights: Array,
    neurons: Array,
    new_values: Array,
    row_offsets: Array,
    buffer: Array,
    is_frozen: Array | None = None,
) -> Array:
    """Set one neuron in each row of `states`, and correct `fields`, both in place.

    `states`, `fields` and the scratch `buffer` are C-contiguous (B, N) floats. `neurons`,
    `new_values` and `row_offsets` are (B,), as in `select_moves`. Row j of `outgoing_weights` holds
    the weights from neuron j. Rows that are true in the (B,) `is_frozen` do not move. Returns the
    (B,) changes of the states.
    """
    flat_states = states.ravel()
    flat_indices = row_offsets + neurons
    old_values = flat_states.take(flat_indices)
    if is_frozen is not None:
        new_values = np.where(is_frozen, old_values, new_values)
    state_changes = new_values - old_values
    flat_states[flat_indices] = new_values
    # With the default mode, `take` would write to a temporary array before `out`.
    field_changes = outgoing_weights.take(neurons, axis=0, out=buffer, mode="clip")
    field_changes *= state_changes[:, None]
    fields += field_changes
    return state_changes


class SoftSteepestStepper(ClampMixin):
    """Steepest descent from `states` between −1 and 1, under the tie rule `ties`.

    `field_map` includes SATURATION_GAIN; `tolerance`, the largest field that is a tie, does not.
    """

    def __init__(self, states: Array, field_map: AffineMap, tolerance: float, ties: str) -> None:
        self.states = states.astype(field_map.dtype, order="C")
        self._fields = field_map(states)
        self._outgoing_weights = field_map.outgoing_weights
        self._tolerance = tolerance * SATURATION_GAIN
        self._ties = ties
        self._buffer = np.empty_like(self._fields)
        self._is_converged = np.zeros(len(states), bool)
        self._row_offsets = np.arange(0, states.size, states.shape[1])

    def find_unstable_rows(self) -> Array:
        # The gain is (sign(h) − s) h. Clipping gives the sign, because the fields are saturated.
        gains = self._fields.clip(-1, 1, out=self._buffer)
        gains -= self.states
        gains *= self._fields
        if self.clamp_values is not None:
            gains *= self.clamp_values == 0
        self._neurons, self._new_values, max_gains = select_moves(
            gains, self._fields, self._row_offsets
        )
        can_descend = max_gains > 2 * self._tolerance
        # A converged row cannot descend, so the flags are equal only where both are false.
        stalled_rows = (can_descend == self._is_converged).nonzero()[0]
        if len(stalled_rows):
            self._resolve_ties(stalled_rows)
        return ~self._is_converged

    def _resolve_ties(self, rows: Array) -> None:
        """In each of `rows`, select the first neuron that the tie rule changes, or converge."""
        states = self.states[rows]
        fields = self._fields[rows]
        tie_values = np.sign(states) if self._ties == "keep" else 1
        next_states = np.where(np.abs(fields) <= self._tolerance, tie_values, np.sign(fields))
        next_states = self.apply_clamp(next_states, rows)
        would_change = next_states != states
        neurons = would_change.argmax(axis=1)
        self._neurons[rows] = neurons
        self._new_values[rows] = next_states[np.arange(len(rows)), neurons]
        self._is_converged[rows] = ~would_change.any(axis=1)

    def keep_rows(self, rows: Array) -> None:
        super().keep_rows(rows)
        self.states = self.states.take(rows, axis=0)
        self._fields = self._fields.take(rows, axis=0)
        self._neurons = self._neurons[rows]
        self._new_values = self._new_values[rows]
        self._is_converged = self._is_converged[rows]
        self._buffer = self._buffer[: len(rows)]
        self._row_offsets = self._row_offsets[: len(rows)]

    def take_step(self, step: int) -> None:
        apply_moves(
            self.states,
            self._fields,
            self._outgoing_weights,
            self._neurons,
            self._new_values,
            self._row_offsets,
            self._buffer,
            is_frozen=self._is_converged,
        )


class FlipTable:
    """The integer encoding of ±1 states and their fields, and the effect of every flip on it.

    Steepest descent is bound by memory traffic, so one integer *cell* holds both values of a
    neuron, as h + s·`offset`. The sign of the cell is then the state s, and its magnitude is
    `offset` + s h, so the cell with the smallest magnitude is the neuron to flip.

    If the dtype has room, h is shifted left by `move_bits`, and the low bits of the magnitude hold
    the number of the move that flips the neuron. The minimum then identifies the move, and NumPy
    computes a minimum several times as fast as an argmin.

    Attributes:
        cell_changes: (2N + 1, N), the change of all cells under each move. Move 0 does nothing,
            move 2i + 1 turns neuron i on, and move 2i + 2 turns it off.
        tolerance: The largest encoded field that counts as a tie.
    """

    def __init__(self, field_map: AffineMap, is_exact: bool) -> None:
        """Encode `field_map`. Unless it `is_exact`, its fields are rescaled to fit 32 bits."""
        self._field_map = field_map
        outgoing_weights = field_map.outgoing_weights
        size = len(field_map.bias)
        max_field = float((np.abs(outgoing_weights).sum(axis=0) + np.abs(field_map.bias)).max()) + 1

        dtype: type[np.signedinteger] = np.int32
        self.move_bits = 0
        required_move_bits = (2 * size).bit_length()
        if is_exact:
            if size > MAX_PACKED_NEURONS and max_field < MAX_INT16_FIELD:
                dtype = np.int16
            elif max_field * 2**required_move_bits < MAX_INT32_FIELD:
                self.move_bits = required_move_bits
            elif max_field > MAX_INT32_FIELD:
                dtype = np.int64
        self._scale = 2.0**self.move_bits if is_exact else MAX_INT32_FIELD / max_field
        self.tolerance = 0 if is_exact else size // 2 + 2  # each flip adds one rounding error
        self.offset = np.iinfo(dtype).max // 2 + 1

        # A cell is h + s·`_magnitudes`. With move bits, that includes the neuron's "on" move, and
        # a neuron that is on adds 1 more to give its "off" move.
        self._magnitudes = np.full(size, self.offset, dtype)
        if self.move_bits:
            self._magnitudes += np.arange(1, 2 * size, 2, dtype=dtype)

        # An entry may overflow `dtype`. Adding it to a cell overflows back to the correct value.
        self.cell_changes = np.zeros((2 * size + 1, size), dtype)
        on_changes = self.cell_changes[1::2]
        on_changes[:] = np.rint(outgoing_weights * (2 * self._scale)).astype(np.int64)
        on_changes[np.diag_indices(size)] += 2 * self._magnitudes + (1 if self.move_bits else 0)
        np.negative(on_changes, out=self.cell_changes[2::2])

    def encode_states(self, states: Array, cells: Array) -> None:
        """Write the encoding of the (B, N) ±1 `states` into the (B, N) `cells`."""
        fields = self._field_map(states)
        fields *= self._scale
        cells[:] = np.rint(fields, out=fields) if self.tolerance else fields
        cells += states * self._magnitudes
        if self.move_bits:
            cells += states > 0


class BipolarSteepestStepper:
    """Steepest descent from ±1 `states` under the tie rule `ties`, on the cells of `table`."""

    clamp_values: Array | None = None  # always None: a clamped run uses SoftSteepestStepper

    def __init__(self, states: Array, table: FlipTable, ties: str) -> None:
        self._table = table
        self._ties = ties
        probe_count, size = states.shape
        self._cells, self._buffer = np.empty((2, probe_count, size), table.cell_changes.dtype)
        # Larger temporaries would be returned to the system, and paged in again for each chunk.
        for rows in split_rows(probe_count, 4 * size):
            table.encode_states(states[rows], self._cells[rows])
        self._row_offsets = np.arange(0, states.size, size)
        if ties == "up":  # a neuron that is off flips on a tie too
            self._min_stable_magnitude = table.offset + ((table.tolerance + 1) << table.move_bits)
        else:
            self._min_stable_magnitude = table.offset - table.tolerance

    @property
    def states(self) -> Array:
        return to_bipolar(self._cells)

    def find_unstable_rows(self) -> Array:
        table = self._table
        magnitudes = np.abs(self._cells, out=self._buffer)
        if self._ties == "up":  # a neuron that is on stays on at a tie
            magnitudes[self._cells >= table.offset - table.tolerance] = self._min_stable_magnitude
        min_magnitudes: Array
        if table.move_bits:
            # On short rows, reduceat is faster than min(axis=1).
            min_magnitudes = np.minimum.reduceat(magnitudes.ravel(), self._row_offsets)
            moves = min_magnitudes & ((1 << table.move_bits) - 1)
        else:
            neurons = magnitudes.argmin(axis=1)
            flat_indices = self._row_offsets + neurons
            min_magnitudes = magnitudes.take(flat_indices)
            moves = 2 * neurons + 1 + (self._cells.take(flat_indices) > 0)
        is_unstable = min_magnitudes < self._min_stable_magnitude
        self._moves = moves * is_unstable  # a stable row takes move 0
        return is_unstable

    def keep_rows(self, rows: Array) -> None:
        # Compact the cells into the buffer and swap the two, so that nothing is allocated.
        kept_cells = self._cells.take(rows, axis=0, out=self._buffer[: len(rows)], mode="clip")
        self._cells, self._buffer = kept_cells, self._cells[: len(rows)]
        self._moves = self._moves[rows]
        self._row_offsets = self._row_offsets[: len(rows)]

    def take_step(self, step: int) -> None:
        cell_changes = self._table.cell_changes
        self._cells += cell_changes.take(self._moves, axis=0, out=self._buffer, mode="clip")
