"""Transfer functions, and the conversion between a neuron's output and the engine's state."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hopcli.core.arrays import Array, to_bipolar
from hopcli.core.patterns import Patterns


@dataclass(frozen=True)
class TransferFunction:
    """A graded transfer function f, which maps a neuron's field to its output."""

    compute_outputs: Callable[[Array], Array]
    integrate_inverse: Callable[[Array], Array]  # ∫f⁻¹, the neuron's term in the Lyapunov function
    binary: bool  # whether f ranges over 0..1 rather than −1..1
    min_magnitude: float  # the smallest |state| at which a neuron counts as on or off


def compute_logistic(values: Array) -> Array:
    """Return 1 / (1 + exp(−`values`)), computed without overflow."""
    return (1 + np.tanh(values / 2)) / 2


def _compute_negative_entropy(probabilities: Array) -> Array:
    """Return p ln p + (1 − p) ln(1 − p), which is ∫f⁻¹ for the logistic function."""
    on = np.clip(probabilities, 1e-300, 1)
    off = np.clip(1 - probabilities, 1e-300, 1)
    return on * np.log(on) + off * np.log(off)


def _integrate_arctanh(outputs: Array) -> Array:
    """Return ∫f⁻¹ for tanh."""
    return _compute_negative_entropy((1 + outputs) / 2) + np.log(2)


def _integrate_identity(outputs: Array) -> Array:
    """Return ∫f⁻¹ for a saturating linear function."""
    return outputs**2 / 2


GRADED_TRANSFERS = frozendict(
    satlin=TransferFunction(
        lambda fields: fields.clip(0, 1), _integrate_identity, binary=True, min_magnitude=0.999
    ),
    satlins=TransferFunction(
        lambda fields: fields.clip(-1, 1), _integrate_identity, binary=False, min_magnitude=0.999
    ),
    sigmoid=TransferFunction(
        compute_logistic, _compute_negative_entropy, binary=True, min_magnitude=0.1
    ),
    tanh=TransferFunction(np.tanh, _integrate_arctanh, binary=False, min_magnitude=0.1),
)
TRANSFER_NAMES = ("sign", *GRADED_TRANSFERS)


@dataclass(frozen=True)
class Neuron:
    """The neuron model of a network.

    The engine's states s range from −1 to 1. The output is s, or (s + 1) / 2 if `binary`.
    """

    transfer: str = "sign"  # one of TRANSFER_NAMES
    binary: bool = False

    @property
    def graded(self) -> bool:
        """Whether the output is continuous."""
        return self.transfer != "sign"

    def to_outputs(self, states: Array) -> Array:
        """Convert `states` to outputs. Integers stay integers unless a state is 0 (unknown)."""
        if not self.binary:
            return states
        if states.dtype.kind == "f" or not states.all():
            return (states + 1) / 2
        return (states + 1) // 2

    def to_states(self, outputs: Array) -> Array:
        """Convert `outputs` to states."""
        return 2.0 * outputs - 1 if self.binary else outputs

    def match_patterns(self, states: Array, patterns: Patterns) -> Array:
        """Return the (B,) indices of the `patterns` that equal the (B, N) `states`, or −1.

        A graded state matches only if each of its neurons counts as on or off.
        """
        if not self.graded:
            return patterns.find_indices(states)
        is_on_or_off = np.abs(states).min(axis=1) >= GRADED_TRANSFERS[self.transfer].min_magnitude
        return np.where(is_on_or_off, patterns.find_indices(to_bipolar(states)), -1)
