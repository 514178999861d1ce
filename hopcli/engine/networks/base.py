"""The interface of all networks. States are (B, N) arrays with values from −1 to 1."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar

from hopcli.core.arrays import Array, map_chunks
from hopcli.core.errors import HopcliError
from hopcli.core.patterns import Patterns
from hopcli.engine.confidence import ConfidenceEstimator, PixelConfidenceEstimator
from hopcli.engine.dynamics.options import Dynamics
from hopcli.engine.dynamics.steppers import (
    AsynchronousStepper,
    Stepper,
    SynchronousStepper,
    find_changed_rows,
)
from hopcli.engine.neurons import Neuron
from hopcli.engine.weights import Weights

# Reads the array with a given name and shape from a model file. A length of −1 matches any length.
type ArrayReader = Callable[[str, tuple[int, ...]], Array]


class Network(ABC):
    """A recurrent network with an energy function."""

    kind: ClassVar[str]  # identifies the class in a model file
    neuron: Neuron
    weights: Weights | None  # None if the interactions between neurons are not pairwise

    @property
    @abstractmethod
    def size(self) -> int:
        """The number of neurons, N."""

    @abstractmethod
    def compute_next_states(self, states: Array, ties: str) -> Array:
        """Return the (B, N) next values of the neurons in `states`, under the tie rule `ties`."""

    @abstractmethod
    def compute_energy(self, states: Array) -> Array:
        """Return the (B,) energies of `states`."""

    def is_stable(self, states: Array, ties: str = "keep") -> Array:
        """Return (B,) booleans: whether each of `states` is a fixed point under the rule `ties`."""

        def find_unstable_rows(chunk: Array) -> Array:
            return find_changed_rows(
                chunk, self.compute_next_states(chunk, ties), self.neuron.graded
            )

        return ~map_chunks(find_unstable_rows, states)

    # Dynamics

    @property
    def supported_updates(self) -> tuple[str, ...]:
        """The update schedules that this network supports."""
        return "sync", "random", "sequential", "single"

    def resolve_dynamics(self, dynamics: Dynamics) -> Network:
        """Return the network that runs under `dynamics`: this one, or one derived from it.

        Raises HopcliError if this network does not support `dynamics`.
        """
        if dynamics.order is not None and sorted(dynamics.order) != list(range(self.size)):
            raise HopcliError(f"`order` must name each of the {self.size} neurons once")
        # A temperature and steepest descent both need the energy change of a single flip.
        if dynamics.temperature and "steepest" not in self.supported_updates:
            raise HopcliError("this network has no stochastic neurons; omit `temperature`")
        if dynamics.update not in self.supported_updates:
            choices = " or ".join(self.supported_updates)
            raise HopcliError(f"this network has no {dynamics.update} update; use {choices}")
        return self

    def create_stepper(self, states: Array, dynamics: Dynamics, chunk_id: int) -> Stepper:
        """Return a stepper that starts from `states` and follows `dynamics`.

        `chunk_id` is unique within a batch, and selects the random stream of any thermal noise.
        """
        compute_next_states = partial(self.compute_next_states, ties=dynamics.ties)
        is_graded = self.neuron.graded
        if dynamics.update == "sync":
            return SynchronousStepper(states, compute_next_states, is_graded)
        get_update_order = partial(dynamics.get_update_order, self.size)
        return AsynchronousStepper(states, compute_next_states, get_update_order, is_graded)

    def get_max_period(self, dynamics: Dynamics) -> float:
        """Return the longest possible cycle under `dynamics` in steps, which may be infinite.

        It is 1 if a state can recur only at random.
        """
        return 1

    # Inputs and outputs

    @property
    def probe_slice(self) -> slice:
        """The neurons that receive the probe."""
        return slice(None)

    @property
    def output_slice(self) -> slice:
        """The neurons that hold the recalled pattern."""
        return slice(None)

    def embed_probes(self, probes: Array, full_scale: int = 1) -> Array:
        """Return the (B, N) initial states for `probes`, in which `full_scale` represents 1."""
        return probes

    def reverse_layers(self) -> Network:
        """Return the network with its probe layer and its output layer swapped."""
        raise HopcliError("only a model stored with `rule=bam` can be run in reverse")

    @property
    def pairwise_network(self) -> Any:
        """The single-layer HopfieldNetwork with the same weights."""
        raise HopcliError("a dense memory has no weight matrix; store with another `rule`")

    # Similarity and confidence

    def compute_similarity(self, states: Array, patterns: Patterns) -> Array:
        """Return the (B, P) similarities of `states` to `patterns`. Higher means nearer."""
        return patterns.compute_overlaps(states)

    def create_confidence_estimator(
        self, patterns: Patterns, classes: Array
    ) -> ConfidenceEstimator:
        """Return a confidence estimator for probes of `patterns`, labeled by the (P,) `classes`."""
        return PixelConfidenceEstimator(patterns, classes)

    # Serialization

    def to_archive(self) -> tuple[dict[str, Any], dict[str, Array]]:
        """Return this network's header entries and arrays for a model file."""
        return {"kind": self.kind}, {}
