"""Error-correction learning and Adam, shared by the storage rules and the feed-forward learners."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from hopcli.core.arrays import Array

# Maps (net inputs, ±1 targets) to the error signal: the direction in which to move each net input.
type ErrorFunction = Callable[[Array, Array], Array]


def compute_perceptron_error(net_inputs: Array, targets: Array, margin: float = 0.0) -> Array:
    """Return d − y for threshold neurons, which count as wrong until they exceed `margin`."""
    return 2.0 * targets * (targets * net_inputs <= margin)


def compute_delta_error(net_inputs: Array, targets: Array) -> Array:
    """Return (d − y) f′(net) for neurons with the output y = f(net) = tanh(net)."""
    outputs = np.tanh(net_inputs)
    return (targets - outputs) * (1 - outputs**2)


def compute_widrow_hoff_error(net_inputs: Array, targets: Array) -> Array:
    """Return 2 (d − net) for linear neurons."""
    return 2 * (targets - net_inputs)


ERROR_FUNCTIONS = frozendict[str, ErrorFunction](
    {
        "perceptron": compute_perceptron_error,
        "delta": compute_delta_error,
        "widrow-hoff": compute_widrow_hoff_error,
    }
)


@dataclass(frozen=True, eq=False)
class Layer:
    """A fully connected layer with the net input W x − θ."""

    weights: Array  # (outputs, features)
    thresholds: Array  # (outputs,)

    @classmethod
    def create_zeros(cls, output_count: int, feature_count: int) -> Layer:
        """Return a layer whose weights and thresholds are all zero."""
        return cls(np.zeros((output_count, feature_count)), np.zeros(output_count))

    def compute_net_inputs(self, inputs: Array) -> Array:
        """Return the (B, outputs) net inputs for the (B, features) `inputs`."""
        return inputs @ self.weights.T - self.thresholds


def train_layer(
    initial_layer: Layer,
    inputs: Array,
    targets: Array,
    compute_error: ErrorFunction,
    *,
    learning_rate: float,
    max_epochs: int,
    has_converged: Callable[[Array], bool],
    constrain_update: Callable[[Array], Array] | None = None,
) -> tuple[Layer, bool]:
    """Repeat Δw = `learning_rate` · mean(error · x), and return the layer and whether it converged.

    `inputs` is (B, features) and `targets` is (B, outputs). Training stops when `has_converged`
    accepts the net inputs, or after `max_epochs`. `constrain_update` maps each weight update to
    an allowed one.
    """
    layer = initial_layer
    for _ in range(max_epochs):
        net_inputs = layer.compute_net_inputs(inputs)
        if has_converged(net_inputs):
            return layer, True
        scaled_errors = compute_error(net_inputs, targets) * (learning_rate / len(inputs))
        weight_update = scaled_errors.T @ inputs
        if constrain_update:
            weight_update = constrain_update(weight_update)
        layer = Layer(layer.weights + weight_update, layer.thresholds - scaled_errors.sum(axis=0))
    return layer, has_converged(layer.compute_net_inputs(inputs))


def train_autoassociator(
    initial_layer: Layer,
    patterns: Array,
    compute_error: ErrorFunction,
    *,
    margin: float,
    max_epochs: int,
    constrain_update: Callable[[Array], Array],
) -> Layer:
    """Train a layer to map each of the (P, N) `patterns` to itself, until every ξh > `margin`.

    The other parameters are those of `train_layer`.
    """
    samples = patterns.astype(float)
    layer, _ = train_layer(
        initial_layer,
        samples,
        samples,
        compute_error,
        learning_rate=compute_stable_learning_rate(samples),
        max_epochs=max_epochs,
        has_converged=lambda net_inputs: bool((net_inputs * samples > margin).all()),
        constrain_update=constrain_update,
    )
    return layer


def compute_stable_learning_rate(inputs: Array) -> float:
    """Return a rate under the Widrow–Hoff bound 1/λmax for the (B, features) `inputs`.

    The bound includes the constant input of the thresholds.
    """
    sample_count, feature_count = inputs.shape
    gram = inputs.T @ inputs if sample_count > feature_count else inputs @ inputs.T
    max_eigenvalue = float(np.linalg.eigvalsh(gram)[-1])
    return 0.9 * sample_count / (max_eigenvalue + sample_count)


def make_symmetric(weights: Array, keep_diagonal: bool = False) -> Array:
    """Return the symmetric matrix nearest to `weights`; zero diagonal unless `keep_diagonal`."""
    weights = weights + weights.T
    weights /= 2
    if not keep_diagonal:
        np.fill_diagonal(weights, 0)
    return weights


class Adam:
    """Kingma and Ba's optimizer, with β₁ = 0.9, β₂ = 0.99 and ε = 10⁻⁶.

    It updates `parameters` in place. Each has its own entry in `learning_rates`, which decays
    linearly to 0 over `step_count` steps.
    """

    def __init__(
        self, parameters: Sequence[Array], learning_rates: Sequence[float], step_count: int
    ) -> None:
        # Each entry is a parameter, its learning rate, and its gradient's first and second moments.
        self._parameter_states = [
            (parameter, learning_rate, np.zeros_like(parameter), np.zeros_like(parameter))
            for parameter, learning_rate in zip(parameters, learning_rates, strict=True)
        ]
        self._step_count = step_count
        self._steps_taken = 0

    def apply_gradients(self, gradients: Sequence[Array]) -> None:
        """Take one descent step. `gradients` has one array for each parameter."""
        decay = 1 - self._steps_taken / self._step_count
        self._steps_taken += 1
        bias_correction = (1 - 0.99**self._steps_taken) ** 0.5 / (1 - 0.9**self._steps_taken)
        for parameter_state, gradient in zip(self._parameter_states, gradients, strict=True):
            parameter, learning_rate, first_moment, second_moment = parameter_state
            first_moment += 0.1 * (gradient - first_moment)
            second_moment += 0.01 * (gradient**2 - second_moment)
            step_size = learning_rate * decay * bias_correction
            parameter -= step_size * first_moment / (np.sqrt(second_moment) + 1e-6)
