"""The classic Hopfield network: pairwise weights, thresholds and external inputs."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from hopcli.core.arrays import Array, RandomStream, map_chunks, to_bipolar
from hopcli.core.errors import HopcliError, check_choice
from hopcli.core.patterns import Patterns
from hopcli.engine.dynamics.options import RANDOM_ORDER_UPDATES, UPDATE_SCHEDULES, Dynamics
from hopcli.engine.dynamics.passes import BlockAsynchronousStepper, ThermalNoise
from hopcli.engine.dynamics.steepest import BipolarSteepestStepper, FlipTable, SoftSteepestStepper
from hopcli.engine.dynamics.steppers import Stepper, SynchronousStepper
from hopcli.engine.exact import ExactFields
from hopcli.engine.networks.base import ArrayReader, Network
from hopcli.engine.networks.continuous import ContinuousNetwork
from hopcli.engine.neurons import GRADED_TRANSFERS, TRANSFER_NAMES, Neuron
from hopcli.engine.weights import FullWeights, LowRankWeights, Weights, check_magnitude

# The default gain of the continuous network is this over the mean of the neurons' largest fields,
# so that a typical neuron saturates at any scale of the weights.
DEFAULT_RELATIVE_GAIN = 30


@dataclass(frozen=True, eq=False)
class HopfieldNetwork(Network):
    """The network with the fields h = W y + x − θ, where y holds the neurons' outputs."""

    weights: Weights
    thresholds: Array  # (N,): θ
    inputs: Array  # (N,): x
    neuron: Neuron
    kind = "hopfield"

    @classmethod
    def from_weights(
        cls,
        weights: Array | Weights,
        thresholds: Array | float = 0,
        inputs: Array | float = 0,
        neuron: Neuron | None = None,
    ) -> HopfieldNetwork:
        """Return the network with the (N, N) `weights`, by default with ±1 sign neurons.

        `thresholds` and `inputs` are (N,) arrays, or scalars that apply to every neuron.
        """
        if isinstance(weights, np.ndarray):
            weights = FullWeights(weights)
        zeros = np.zeros(len(weights.diagonal))
        return cls(weights, zeros + thresholds, zeros + inputs, neuron or Neuron())

    @property
    def size(self) -> int:
        return len(self.thresholds)

    @property
    def pairwise_network(self) -> HopfieldNetwork:
        return self

    @cached_property
    def _exact_fields(self) -> ExactFields:
        bias = self.inputs - self.thresholds
        if self.neuron.binary:
            return ExactFields.from_binary_network(self.weights, bias)
        return ExactFields(self.weights, bias)

    @cached_property
    def _flip_table(self) -> FlipTable:
        return FlipTable(self._exact_fields.field_map, is_exact=not self._exact_fields.tolerance)

    def compute_fields(self, states: Array) -> Array:
        """Return the (B, N) fields of `states`, in ordinary floating-point arithmetic."""
        outputs = self.neuron.to_outputs(states)
        return self.weights.multiply_outputs(outputs) + (self.inputs - self.thresholds)

    def compute_next_states(self, states: Array, ties: str) -> Array:
        if self.neuron.graded:
            outputs = GRADED_TRANSFERS[self.neuron.transfer].compute_outputs(
                self.compute_fields(states)
            )
            return self.neuron.to_states(outputs)
        is_soft = states.dtype.kind == "f"
        activation_map = self._exact_fields.get_activation_map(ties, is_soft)
        sign_function = self._exact_fields.get_sign_function(is_soft)
        return sign_function(activation_map(states))

    def compute_energy(self, states: Array) -> Array:
        """Return the (B,) energies E = −½ yᵀW y − xᵀy + θᵀy, plus Σ ∫f⁻¹ for graded neurons."""
        return map_chunks(self._compute_chunk_energies, states)

    def _compute_chunk_energies(self, states: Array) -> Array:
        """Return E = −½ (h + x − θ)ᵀy. Subtracting from 0.0 avoids an energy of −0.0."""
        neuron = self.neuron
        if states.dtype == np.int8 and neuron == Neuron() and not self._exact_fields.tolerance:
            # The same sum in scaled integers is faster, and exact.
            field_map = self._exact_fields.field_map
            values = states.astype(field_map.dtype)
            terms = (field_map(values) + field_map.bias) * values
            sums = terms.astype(float, copy=False) @ np.ones(self.size)
            return 0.0 - sums / (2 * self._exact_fields.scale)
        outputs = neuron.to_outputs(states).astype(float)
        fields_plus_bias = self.compute_fields(states) + self.inputs - self.thresholds
        energies = 0.0 - np.einsum("bi,bi->b", fields_plus_bias, outputs) / 2
        if neuron.graded:
            energies += GRADED_TRANSFERS[neuron.transfer].integrate_inverse(outputs).sum(axis=1)
        return energies

    @property
    def supported_updates(self) -> tuple[str, ...]:
        return super().supported_updates if self.neuron.graded else UPDATE_SCHEDULES

    def resolve_dynamics(self, dynamics: Dynamics) -> Network:
        super().resolve_dynamics(dynamics)
        if dynamics.update != "continuous":
            return self
        max_fields = np.abs(self.weights.matrix).sum(axis=1) + np.abs(self.inputs - self.thresholds)
        gain = dynamics.gain or DEFAULT_RELATIVE_GAIN / (float(max_fields.mean()) or 1)
        return ContinuousNetwork(self, self.compute_fields, gain, self._min_eigenvalue)

    def create_stepper(self, states: Array, dynamics: Dynamics, chunk_id: int) -> Stepper:
        if self.neuron.graded or (dynamics.update == "single" and not dynamics.temperature):
            return super().create_stepper(states, dynamics, chunk_id)
        exact = self._exact_fields
        is_soft = states.dtype.kind == "f"
        ties = dynamics.ties
        if dynamics.update == "steepest":
            if is_soft:
                return SoftSteepestStepper(states, exact.soft_field_map, exact.tolerance, ties)
            return BipolarSteepestStepper(states, self._flip_table, ties)

        activation_map = exact.get_activation_map(ties, is_soft)
        sign_function = exact.get_sign_function(is_soft)
        if dynamics.update == "sync":
            to_states = sign_function if is_soft else to_bipolar
            compute_next_states = partial(
                map_chunks, lambda chunk: to_states(activation_map(chunk)), width=4 * self.size
            )
            return SynchronousStepper(states, compute_next_states, is_graded=False)

        get_update_order = partial(dynamics.get_update_order, self.size)
        noise = self._create_thermal_noise(dynamics, chunk_id) if dynamics.temperature else None
        return BlockAsynchronousStepper(
            states, activation_map, sign_function, get_update_order, noise
        )

    def _create_thermal_noise(self, dynamics: Dynamics, chunk_id: int) -> ThermalNoise:
        """Return logistic noise, which turns a neuron on with probability 1 / (1 + exp(−ΔE/T))."""
        exact = self._exact_fields
        # A flip changes the energy by 2h, or by h if the outputs are 0 and 1.
        field_per_energy = exact.scale * (1 if self.neuron.binary else 0.5)
        rng = RandomStream.THERMAL.create_rng(dynamics.seed, chunk_id)

        def draw_noise(step: int, shape: tuple[int, ...]) -> Array:
            uniform = rng.random(shape, np.float32) + np.float32(2**-26)  # strictly inside 0..1
            logistic = np.log(uniform / (1 - uniform))
            temperature = dynamics.compute_temperature(step, self.size)
            return logistic * np.float64(field_per_energy * temperature)

        step_count = dynamics.count_thermal_steps(self.size)
        return ThermalNoise(draw_noise, step_count, exact.thermal_activation_map)

    def get_max_period(self, dynamics: Dynamics) -> float:
        if dynamics.update in RANDOM_ORDER_UPDATES or dynamics.temperature:
            return 1
        if not self.weights.symmetric:
            return math.inf
        if dynamics.update != "sync":
            return 1 if (self.weights.diagonal >= 0).all() else math.inf
        if not self.neuron.graded:
            return 2
        return 1 if self._sync_lowers_energy else math.inf

    @cached_property
    def _sync_lowers_energy(self) -> bool:
        """Whether W + I is positive definite, so that synchronous graded neurons converge."""
        try:
            np.linalg.cholesky(self.weights.matrix + np.eye(self.size))
        except np.linalg.LinAlgError:
            return False
        return True

    @cached_property
    def _min_eigenvalue(self) -> float:
        """The smallest eigenvalue of the symmetric part of W."""
        return float(np.linalg.eigvalsh(self.weights.matrix + self.weights.matrix.T)[0]) / 2

    def to_archive(self) -> tuple[dict[str, Any], dict[str, Array]]:
        header = {"kind": self.kind, "transfer": self.neuron.transfer, "binary": self.neuron.binary}
        arrays = self.weights.to_arrays() | {"thresholds": self.thresholds, "inputs": self.inputs}
        return header, arrays

    @classmethod
    def from_archive(
        cls, header: Mapping[str, Any], read_array: ArrayReader, *layers: Patterns
    ) -> Network:
        """Load the network from a model file's `header` and arrays. `layers` determine its size."""
        check_choice("transfer", header["transfer"], TRANSFER_NAMES)
        size = sum(layer.size for layer in layers)

        def read_values(name: str, *shape: int) -> Array:
            array = read_array(name, shape)
            check_magnitude(array, name)
            return array

        weights: Weights
        try:
            weights = FullWeights(read_values("weights", size, size).astype(float, copy=False))
        except KeyError:
            divisor = float(read_values("divisor"))
            if divisor <= 0:
                raise HopcliError(f"its divisor is {divisor:g}") from None
            factors = read_values("factors", -1, size)
            check_magnitude(
                np.einsum("kn,kn->n", factors, factors, dtype=float) / divisor, "weights"
            )
            weights = LowRankWeights(factors, divisor, read_values("diagonal", size).astype(float))
        neuron = Neuron(header["transfer"], bool(header["binary"]))
        thresholds = read_values("thresholds", size)
        inputs = read_values("inputs", size)
        return HopfieldNetwork.from_weights(weights, thresholds, inputs, neuron)
