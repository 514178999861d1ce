"""The continuous Hopfield network: tanh neurons with the weights of a discrete network."""

from collections.abc import Callable
from functools import partial

import numpy as np

from hopcli.core.arrays import Array
from hopcli.engine.dynamics.options import Dynamics
from hopcli.engine.dynamics.steppers import Stepper, SynchronousStepper
from hopcli.engine.networks.base import Network
from hopcli.engine.neurons import GRADED_TRANSFERS, Neuron

MAX_TIME_STEP = 0.2


class ContinuousNetwork(Network):
    """Integrates dv/dt = −v + tanh(`gain` · h) by Euler's method, with v from −1 to 1.

    `compute_fields` gives the fields h of `discrete_network`, and `min_eigenvalue` is the smallest
    eigenvalue of the symmetric part of its weights.
    """

    kind = "continuous"

    def __init__(
        self,
        discrete_network: Network,
        compute_fields: Callable[[Array], Array],
        gain: float,
        min_eigenvalue: float,
    ) -> None:
        self._discrete_network = discrete_network
        self._compute_fields = compute_fields
        self._gain = gain
        self.weights = discrete_network.weights
        self.neuron = Neuron("tanh", discrete_network.neuron.binary)
        # The step is short enough that, with symmetric weights, it always lowers the energy.
        self._time_step = min(MAX_TIME_STEP, 1.5 / (1 + gain * max(-min_eigenvalue, 0)))

    @property
    def size(self) -> int:
        return self._discrete_network.size

    @property
    def supported_updates(self) -> tuple[str, ...]:
        return ("continuous",)

    def compute_next_states(self, states: Array, ties: str) -> Array:
        return np.tanh(self._gain * self._compute_fields(states))

    def compute_energy(self, states: Array) -> Array:
        """Return the (B,) energies of `states`: the discrete energy plus (1 / gain) Σ ∫atanh."""
        integrals = GRADED_TRANSFERS["tanh"].integrate_inverse(states.astype(float))
        neuron_energies = integrals.sum(axis=1) / self._gain
        if self.neuron.binary:  # a 0/1 output changes by half as much as its state
            neuron_energies /= 2
        return self._discrete_network.compute_energy(states) + neuron_energies

    def create_stepper(self, states: Array, dynamics: Dynamics, chunk_id: int) -> Stepper:
        compute_next_states = partial(self.compute_next_states, ties=dynamics.ties)
        return SynchronousStepper(
            states, compute_next_states, is_graded=True, step_size=self._time_step
        )
