"""Detect when a deterministic run returns to an earlier state."""

from typing import Protocol

import numpy as np

from hopcli.core.arrays import Array, has_any_in_row


class CycleDetector(Protocol):
    """Observes the states of a chunk of probes at every step."""

    def detect_periods(self, states: Array, probe_indices: Array, step: int) -> Array:
        """Record the (B, N) `states` that the probes `probe_indices` have at `step`.

        Returns the (B,) lengths of the cycles that those states close, with 0 for no cycle.
        """

    def keep_rows(self, rows: Array) -> None:
        """Continue with only the probes at the indices `rows` of the latest states."""


class TwoCycleDetector:
    """Compares each state with the one two steps earlier.

    That suffices for synchronous sign neurons with symmetric weights, whose only period is 2.
    """

    def __init__(self) -> None:
        self._recent_states: list[Array] = []

    def detect_periods(self, states: Array, probe_indices: Array, step: int) -> Array:
        self._recent_states.append(states)
        if len(self._recent_states) < 3:
            return np.zeros(len(states), np.intp)
        has_changed = has_any_in_row(self._recent_states.pop(0) != states)
        return 2 * ~has_changed

    def keep_rows(self, rows: Array) -> None:
        self._recent_states = [states.take(rows, axis=0) for states in self._recent_states]


class HistoryCycleDetector:
    """Stores every state, and so detects cycles of any length."""

    def __init__(self, is_soft: bool) -> None:
        self._is_soft = is_soft
        self._first_visits: dict[tuple[int, bytes], int] = {}  # (probe index, state) to step

    def detect_periods(self, states: Array, probe_indices: Array, step: int) -> Array:
        # Equal soft states must have equal bytes. The initial states may be float32 and the later
        # ones float64, and adding 0 turns −0.0 into 0.0.
        keys = np.add(states, 0, dtype=float) if self._is_soft else np.packbits(states > 0, axis=1)
        first_steps = [
            self._first_visits.setdefault((probe_index, key.tobytes()), step)
            for probe_index, key in zip(probe_indices.tolist(), keys, strict=True)
        ]
        return step - np.array(first_steps, np.intp)

    def keep_rows(self, rows: Array) -> None:
        """Do nothing, because the history is keyed by probe index and not by row."""


def create_cycle_detector(max_period: float, is_soft: bool) -> CycleDetector | None:
    """Return the cheapest detector for periods up to `max_period`, or None if that is 1.

    `is_soft` says whether the states may lie between −1 and 1.
    """
    if max_period < 2:
        return None
    return TwoCycleDetector() if max_period == 2 else HistoryCycleDetector(is_soft)
