"""The Stepper protocol, and the two generic steppers that work for any network."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from hopcli.core.arrays import Array, has_any_in_row

CONVERGENCE_TOLERANCE = 1e-6  # a graded neuron that would change by less has converged

type NextStateFunction = Callable[[Array], Array]  # maps (B, N) states to each neuron's next state
type OrderFunction = Callable[[int], Array]  # maps a step number to the neurons that it updates


class Stepper(Protocol):
    """A batch of states that advances one step at a time under one update schedule."""

    # (B, N): the value that each neuron is clamped to, or 0 if it is free. None if all are free.
    clamp_values: Array | None

    @property
    def states(self) -> Array:
        """The current (B, N) states."""

    def find_unstable_rows(self) -> Array:
        """Return (B,) booleans: whether any neuron of each state would change.

        It must be called before each `take_step`, which may reuse its work.
        """

    def keep_rows(self, rows: Array) -> None:
        """Continue with only the states at the indices `rows`."""

    def take_step(self, step: int) -> None:
        """Advance every state by one step. `step` is its number, counted from 0."""


def find_changed_rows(states: Array, next_states: Array, is_graded: bool) -> Array:
    """Return (B,) booleans: whether each row of `next_states` differs from that of `states`.

    If `is_graded`, differences up to CONVERGENCE_TOLERANCE are ignored.
    """
    if is_graded:
        return has_any_in_row(np.abs(next_states - states) > CONVERGENCE_TOLERANCE)
    return has_any_in_row(next_states != states)


class ClampMixin:
    """Implements `Stepper.clamp_values`."""

    clamp_values: Array | None = None

    def apply_clamp(self, next_states: Array, rows: Array | slice = slice(None)) -> Array:
        """Return `next_states`, which belong to `rows`, with the clamped neurons restored."""
        if self.clamp_values is None:
            return next_states
        clamp_values = self.clamp_values[rows]
        return np.where(clamp_values, clamp_values, next_states)

    def keep_rows(self, rows: Array) -> None:
        if self.clamp_values is not None:
            self.clamp_values = self.clamp_values.take(rows, axis=0)


class SynchronousStepper(ClampMixin):
    """Updates all neurons at once, by the fraction `step_size` of the way to their next states."""

    def __init__(
        self,
        states: Array,
        compute_next_states: NextStateFunction,
        is_graded: bool,
        step_size: float = 1,
    ) -> None:
        self.states = states.astype(float) if is_graded else states
        self._compute_next_states = compute_next_states
        self._is_graded = is_graded
        self._step_size = step_size

    def find_unstable_rows(self) -> Array:
        self._next_states = self.apply_clamp(self._compute_next_states(self.states))
        return find_changed_rows(self.states, self._next_states, self._is_graded)

    def keep_rows(self, rows: Array) -> None:
        super().keep_rows(rows)
        self._next_states = self._next_states.take(rows, axis=0)
        if self._step_size < 1:  # a full step replaces the states without reading them
            self.states = self.states.take(rows, axis=0)

    def take_step(self, step: int) -> None:
        if self._step_size == 1:
            self.states = self._next_states
        else:
            self.states = self.states + self._step_size * (self._next_states - self.states)


class AsynchronousStepper(ClampMixin):
    """Updates one neuron at a time, and reevaluates the whole network after each change."""

    def __init__(
        self,
        states: Array,
        compute_next_states: NextStateFunction,
        get_update_order: OrderFunction,
        is_graded: bool,
    ) -> None:
        self.states = states.astype(float)
        self._compute_next_states = compute_next_states
        self._get_update_order = get_update_order
        self._is_graded = is_graded
        self._next_states = np.empty_like(self.states)
        self._is_unstable = np.empty(len(states), bool)
        self._is_evaluated = False  # the first evaluation waits until `clamp_values` is set

    def find_unstable_rows(self) -> Array:
        if not self._is_evaluated:
            self._is_evaluated = True
            self._evaluate_rows(np.arange(len(self.states)))
        return self._is_unstable.copy()

    def keep_rows(self, rows: Array) -> None:
        super().keep_rows(rows)
        self.states = self.states[rows]
        self._next_states = self._next_states[rows]
        self._is_unstable = self._is_unstable[rows]

    def take_step(self, step: int) -> None:
        for neuron in self._get_update_order(step):
            changed_rows = np.flatnonzero(self._next_states[:, neuron] != self.states[:, neuron])
            if len(changed_rows):
                self.states[changed_rows, neuron] = self._next_states[changed_rows, neuron]
                self._evaluate_rows(changed_rows)

    def _evaluate_rows(self, rows: Array) -> None:
        """Recompute the next states and the stability of the states at the indices `rows`."""
        states = self.states[rows]
        next_states = self.apply_clamp(self._compute_next_states(states), rows)
        self._next_states[rows] = next_states
        self._is_unstable[rows] = find_changed_rows(states, next_states, self._is_graded)
