"""The bidirectional associative memory: a probe in one layer recalls a pattern in the other."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hopcli.core.arrays import Array
from hopcli.core.patterns import Patterns
from hopcli.engine.dynamics.options import Dynamics
from hopcli.engine.dynamics.steppers import Stepper
from hopcli.engine.networks.base import ArrayReader, Network
from hopcli.engine.networks.hopfield import HopfieldNetwork


@dataclass(frozen=True, eq=False)
class BidirectionalNetwork(HopfieldNetwork):
    """A Hopfield network over [probe layer, output layer], with weights only between the layers."""

    probe_size: int  # the number of neurons in the probe layer
    kind = "bidirectional"

    @classmethod
    def from_network(cls, network: HopfieldNetwork, probe_size: int) -> BidirectionalNetwork:
        """Split `network` into two layers, of which the first has `probe_size` neurons."""
        return cls(network.weights, network.thresholds, network.inputs, network.neuron, probe_size)

    @property
    def pairwise_network(self) -> HopfieldNetwork:
        return HopfieldNetwork(self.weights, self.thresholds, self.inputs, self.neuron)

    @property
    def supported_updates(self) -> tuple[str, ...]:
        return ("sync",)

    @property
    def probe_slice(self) -> slice:
        return slice(self.probe_size)

    @property
    def output_slice(self) -> slice:
        return slice(self.probe_size, None)

    def embed_probes(self, probes: Array, full_scale: int = 1) -> Array:
        """Append an output layer with every neuron off to each of `probes`."""
        output_size = self.size - self.probe_size
        return np.pad(probes, ((0, 0), (0, output_size)), constant_values=-full_scale)

    def reverse_layers(self) -> BidirectionalNetwork:
        shift = -self.probe_size
        network = HopfieldNetwork.from_weights(
            np.roll(self.weights.matrix, (shift, shift), axis=(0, 1)),
            np.roll(self.thresholds, shift),
            np.roll(self.inputs, shift),
        )
        return self.from_network(network, self.size - self.probe_size)

    def create_stepper(self, states: Array, dynamics: Dynamics, chunk_id: int) -> Stepper:
        """Return a stepper that updates the output layer and then the probe layer.

        A layer has no internal weights, so updating it sequentially equals updating it at once.
        """
        order = np.roll(np.arange(self.size), -self.probe_size).tolist()
        sequential_dynamics = replace(dynamics, update="sequential", order=order)
        return super().create_stepper(states, sequential_dynamics, chunk_id)

    def get_max_period(self, dynamics: Dynamics) -> float:
        return super().get_max_period(replace(dynamics, update="sequential"))

    @classmethod
    def from_archive(
        cls, header: Mapping[str, Any], read_array: ArrayReader, *layers: Patterns
    ) -> Network:
        """Load the network from a model file. `layers` are its keys and its targets."""
        keys, _ = layers
        network = HopfieldNetwork.from_archive(header, read_array, *layers).pairwise_network
        return cls.from_network(network, keys.size)
