"""Feed-forward learners that serve as baselines for a Hopfield network.

They accept any real-valued features, and share the interface of `Learner`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from hopcli.core.arrays import Array, RandomStream, flatten_bitmaps, map_chunks, to_numeric_array
from hopcli.core.errors import HopcliError, check_choice
from hopcli.core.validation import (
    validate_count,
    validate_integer,
    validate_nonnegative,
    validate_positive,
)
from hopcli.engine import learning
from hopcli.engine.learning import Adam, Layer

REGRESSION_TOLERANCE = 1e-9  # the Widrow–Hoff rule has converged when every error is below this
MAX_PRESENTATIONS_PER_SAMPLE = 200
MAX_INITIALIZATION_SAMPLES = 5_000  # the initial cluster centers are chosen among this many


class Learner(ABC):
    """The base class of the feed-forward learners.

    Attributes:
        classes: After `fit`, the sorted distinct labels, or the column indices of target vectors.
    """

    classes: Array
    _feature_count: int | None = None  # None until `fit`
    _row_width = 0  # the width of the widest temporary array in `_compute_outputs`

    def fit(self, features: ArrayLike, targets: ArrayLike) -> Self:
        """Train the learner.

        Args:
            features: P samples of real numbers: (P, features), or (P, rows, columns).
            targets: P labels, which are encoded one-hot, or (P, outputs) target vectors.

        Returns:
            This learner.

        Example:
            >>> Nearest().fit([[0.0], [1.0]], ["low", "high"]).classes.tolist()
            ['high', 'low']
        """
        samples = _to_samples(features)
        targets = np.asarray(targets)
        if targets.ndim not in (1, 2) or len(targets) != len(samples):
            raise HopcliError(
                f"there are {len(samples)} samples and {targets.size} targets; "
                "give one target for each sample"
            )
        if targets.ndim == 1:
            self.classes, class_indices = np.unique(targets, return_inverse=True)
            target_vectors = class_indices[:, None] == np.arange(len(self.classes))
        else:
            self.classes = np.arange(targets.shape[1])
            target_vectors = targets
        self._fit_samples(samples, target_vectors.astype(samples.dtype))
        self._feature_count = samples.shape[1]
        return self

    def outputs(self, features: ArrayLike) -> Array:
        """Compute the output layer of the trained learner.

        Args:
            features: B samples, in a shape that `fit` accepts.

        Returns:
            A (B, outputs) array, with one column for each entry of `classes`.

        Example:
            >>> Nearest().fit([[0.0], [1.0]], ["a", "b"]).outputs([[0.9]]).tolist()
            [[0.0, 1.0]]
        """
        if self._feature_count is None:
            raise HopcliError("the learner is not trained; call fit() first")
        samples = _to_samples(features)
        if samples.shape[1] != self._feature_count:
            raise HopcliError(
                f"a sample has {samples.shape[1]} features; "
                f"give {self._feature_count}, as in the training samples"
            )
        return map_chunks(self._compute_outputs, samples, width=self._row_width)

    def predict(self, features: ArrayLike) -> Array:
        """Classify samples with the trained learner.

        Args:
            features: B samples, in a shape that `fit` accepts.

        Returns:
            A (B,) array: for each sample, the entry of `classes` with the largest output.

        Example:
            >>> Nearest().fit([[0.0], [1.0]], ["a", "b"]).predict([[0.9], [0.2]]).tolist()
            ['b', 'a']
        """
        class_indices = self.outputs(features).argmax(axis=1)
        return self.classes[class_indices]

    @abstractmethod
    def _fit_samples(self, samples: Array, targets: Array) -> None:
        """Train on the (P, features) `samples` and the (P, outputs) `targets`."""

    @abstractmethod
    def _compute_outputs(self, samples: Array) -> Array:
        """Return the (B, outputs) outputs for the (B, features) `samples`."""


class Nearest(Learner):
    """The nearest-neighbor classifier: outputs the target of the nearest training sample.

    Attributes:
        templates: After `fit`, the (P, features) training samples. Distances are Euclidean.

    Example:
        >>> Nearest().fit([[0, 0], [4, 4]], ["a", "b"]).predict([[3, 2]]).tolist()
        ['b']
    """

    def _fit_samples(self, samples: Array, targets: Array) -> None:
        self.templates = samples
        self._targets = targets
        self._row_width = len(samples)
        self._squared_norms = (samples**2).sum(axis=1)

    def _compute_outputs(self, samples: Array) -> Array:
        # The template t that minimizes ‖x − t‖² maximizes x·t − ‖t‖²/2.
        scores = samples @ self.templates.T - self._squared_norms / 2
        return self._targets[scores.argmax(axis=1)]


class Associator(Learner):
    """Hebb's linear associator, W = Σ t pᵀ, which is exact for orthonormal inputs p.

    Attributes:
        weights: After `fit`, the (outputs, features) matrix W.

    Example:
        >>> Associator().fit([[1, 0], [0, 1]], [[1, -1], [1, 1]]).outputs([[1, 0]]).tolist()
        [[1.0, -1.0]]
    """

    def _fit_samples(self, samples: Array, targets: Array) -> None:
        self.weights = targets.T @ samples

    def _compute_outputs(self, samples: Array) -> Array:
        return samples @ self.weights.T


@dataclass
class SingleLayer(Learner):
    """One layer, trained by full-batch error correction. Targets are ±1, and 0 counts as −1.

    Args:
        rule: "perceptron", "delta" or "widrow-hoff".
        rate: The learning rate. The default is just under the Widrow–Hoff bound, 1/λmax.
        epochs: The maximum number of epochs.

    Attributes:
        layer: After `fit`, the layer, with `weights` (outputs, features) and `thresholds`.
        converged: After `fit`, whether every output has the sign of its target or, under
            "widrow-hoff", equals it.

    Example:
        >>> inputs = [[0, 0], [0, 1], [1, 0], [1, 1]]
        >>> SingleLayer("perceptron").fit(inputs, [0, 0, 0, 1]).predict(inputs).tolist()
        [0, 0, 0, 1]
        >>> SingleLayer("perceptron").fit(inputs, [0, 1, 1, 0]).converged
        False
    """

    rule: str = "perceptron"
    rate: float | None = None
    epochs: int = 1_000

    def __post_init__(self) -> None:
        check_choice("rule", self.rule, learning.ERROR_FUNCTIONS)
        if self.rate is not None:
            self.rate = validate_positive("rate", self.rate)
        self.epochs = validate_integer("epochs", self.epochs, 1)

    def _fit_samples(self, samples: Array, targets: Array) -> None:
        targets = np.where(targets == 0, -1, targets)

        def has_converged(net_inputs: Array) -> bool:
            if self.rule == "widrow-hoff":
                return bool((abs(net_inputs - targets) < REGRESSION_TOLERANCE).all())
            return bool((net_inputs * targets > 0).all())

        self.layer, self.converged = learning.train_layer(
            Layer.create_zeros(targets.shape[1], samples.shape[1]),
            samples.astype(float),
            targets,
            learning.ERROR_FUNCTIONS[self.rule],
            learning_rate=self.rate or learning.compute_stable_learning_rate(samples),
            max_epochs=self.epochs,
            has_converged=has_converged,
        )

    def _compute_outputs(self, samples: Array) -> Array:
        return self.layer.compute_net_inputs(samples)

    @property
    def report(self) -> str:
        """A message that says whether `fit` converged, and the likely cause if it did not."""
        if self.converged:
            return "learned every sample"
        return (
            f"did not converge in {self.epochs} epochs; the samples may not be linearly separable"
        )


@dataclass
class WinnerTakeAll(Learner):
    """Competitive learning: only the nearest unit moves toward a sample, so units become centers.

    The clustering ignores the labels. Afterward, each unit predicts the most frequent label among
    its samples.

    Args:
        units: The number of units. The default is one for each class.
        presentations: The number of random samples to present, up to 200 per training sample.
        seed: The seed of the initialization and of the presentation order.

    Attributes:
        centers: After `fit`, the (units, features) cluster centers.

    Example:
        >>> learner = WinnerTakeAll(units=2).fit([[0], [1], [8], [9]], ["a", "a", "b", "b"])
        >>> learner.predict([[2], [7]]).tolist()
        ['a', 'b']
    """

    units: int | None = None
    presentations: int = 20_000
    seed: int = 0

    def __post_init__(self) -> None:
        if self.units is not None:
            self.units = validate_count("units", self.units)
        self.presentations = validate_integer("presentations", self.presentations)
        self.seed = validate_integer("seed", self.seed)

    def cluster(self, features: ArrayLike, units: int) -> Array:
        """Learn cluster centers without labels. The learner itself is not changed.

        Args:
            features: P samples, in a shape that `fit` accepts.
            units: The number of clusters.

        Returns:
            The (units, features) cluster centers.

        Example:
            >>> centers = WinnerTakeAll().cluster([[0], [2], [8], [10]], units=2)
            >>> sorted(centers.round().tolist())
            [[1.0], [9.0]]
        """
        samples = _to_samples(features)
        rng = RandomStream.TRAINING.create_rng(self.seed)
        centers = _initialize_centers(samples, validate_count("units", units), rng)
        win_counts = np.ones(len(centers))
        presentation_count = min(self.presentations, MAX_PRESENTATIONS_PER_SAMPLE * len(samples))
        for sample_index in rng.integers(len(samples), size=presentation_count):
            offsets = samples[sample_index] - centers
            winner = np.einsum("ij,ij->i", offsets, offsets).argmin()
            win_counts[winner] += 1
            centers[winner] += offsets[winner] / win_counts[winner]  # the running mean
        return centers

    def _fit_samples(self, samples: Array, targets: Array) -> None:
        self.centers = self.cluster(samples, self.units or targets.shape[1])
        assignments = Nearest().fit(self.centers, np.eye(len(self.centers))).outputs(samples)
        self._classifier = Nearest().fit(self.centers, assignments.T @ targets)

    def _compute_outputs(self, samples: Array) -> Array:
        return self._classifier.outputs(samples)


@dataclass
class BackPropagation(Learner):
    """A multilayer perceptron with one tanh hidden layer and a softmax output layer.

    Adam trains it on standardized features.

    Args:
        hidden: The number of hidden units.
        steps: The number of gradient steps.
        batch: The number of samples per step.
        rate: The initial learning rate, which decays linearly to 0.
        decay: The coefficient of the L2 weight decay.
        seed: The seed of the initial weights and of the batches.

    Attributes:
        parameters: After `fit`, the hidden weights and bias, then the output weights and bias.

    Example:
        >>> inputs = [[0, 0], [0, 1], [1, 0], [1, 1]]
        >>> BackPropagation(hidden=4, steps=500).fit(inputs, [0, 1, 1, 0]).predict(inputs).tolist()
        [0, 1, 1, 0]
    """

    hidden: int = 64
    steps: int = 2_000
    batch: int = 128
    rate: float = 0.01
    decay: float = 1e-4
    seed: int = 0

    def __post_init__(self) -> None:
        self.hidden = validate_count("hidden", self.hidden)
        self.steps = validate_integer("steps", self.steps)
        self.batch = validate_count("batch", self.batch)
        self.rate = validate_positive("rate", self.rate)
        self.decay = validate_nonnegative("decay", self.decay)
        self.seed = validate_integer("seed", self.seed)

    def _fit_samples(self, samples: Array, targets: Array) -> None:
        rng = RandomStream.TRAINING.create_rng(self.seed)
        feature_count, output_count = samples.shape[1], targets.shape[1]
        deviations = samples.std(axis=0)
        # ±1 features are not rescaled, because that would amplify the pixels that rarely change.
        is_bipolar = bool((np.abs(samples) == 1).all())
        self._mean = samples.mean(axis=0)
        self._scale = np.where((deviations == 0) | is_bipolar, 1, deviations)
        self.parameters = [
            rng.normal(0, feature_count**-0.5, (feature_count, self.hidden)),
            np.zeros(self.hidden),
            rng.normal(0, self.hidden**-0.5, (self.hidden, output_count)),
            np.zeros(output_count),
        ]
        optimizer = Adam(self.parameters, [self.rate] * len(self.parameters), self.steps)
        for _ in range(self.steps):
            batch_indices = rng.integers(len(samples), size=self.batch)
            optimizer.apply_gradients(
                self.compute_gradients(samples[batch_indices], targets[batch_indices])
            )

    def compute_loss(self, samples: Array, targets: Array) -> float:
        """Return the mean cross-entropy of `samples` and one-hot `targets`, plus weight decay."""
        cross_entropy = -(targets * np.log(self._compute_outputs(samples))).sum() / len(samples)
        squared_norm = sum((parameter**2).sum() for parameter in self.parameters)
        return cross_entropy + self.decay * squared_norm / 2

    def compute_gradients(self, samples: Array, targets: Array) -> list[Array]:
        """Return the gradient of `compute_loss(samples, targets)` for each of `parameters`."""
        _, _, output_weights, _ = self.parameters
        inputs, hidden_outputs, probabilities = self._run_forward_pass(samples)
        output_errors = (probabilities - targets) / len(samples)
        hidden_errors = output_errors @ output_weights.T * (1 - hidden_outputs**2)
        gradients = (
            inputs.T @ hidden_errors,
            hidden_errors.sum(axis=0),
            hidden_outputs.T @ output_errors,
            output_errors.sum(axis=0),
        )
        return [
            gradient + self.decay * parameter
            for gradient, parameter in zip(gradients, self.parameters, strict=True)
        ]

    def _compute_outputs(self, samples: Array) -> Array:
        _, _, probabilities = self._run_forward_pass(samples)
        return probabilities

    def _run_forward_pass(self, samples: Array) -> tuple[Array, Array, Array]:
        """Return the standardized `samples`, the hidden outputs and the class probabilities."""
        hidden_weights, hidden_bias, output_weights, output_bias = self.parameters
        inputs = (samples - self._mean) / self._scale
        hidden_outputs = np.tanh(inputs @ hidden_weights + hidden_bias)
        logits = hidden_outputs @ output_weights + output_bias
        exponentials = np.exp(logits - logits.max(axis=1, keepdims=True))
        return inputs, hidden_outputs, exponentials / exponentials.sum(axis=1, keepdims=True)


# Maps each value of the `baseline` option to a function that creates its learner.
BASELINES: frozendict[str, Callable[[], Learner]] = frozendict(
    {
        "nearest": Nearest,
        "associator": Associator,
        "single-layer": partial(SingleLayer, "widrow-hoff", epochs=300),
        "wta": WinnerTakeAll,
        "mlp": BackPropagation,
    }
)


def _to_samples(features: ArrayLike) -> Array:
    """Validate `features`, and return them as a (B, features) float array."""
    samples = flatten_bitmaps(np.atleast_2d(to_numeric_array(features, "the features")))
    return samples.astype(np.result_type(samples, np.float32), copy=False)


def _initialize_centers(samples: Array, count: int, rng: np.random.Generator) -> Array:
    """Choose `count` of `samples` by farthest-first traversal, so that every unit wins some."""
    candidates = samples[rng.permutation(len(samples))[:MAX_INITIALIZATION_SAMPLES]].astype(float)
    centers = []
    squared_distances = np.full(len(candidates), np.inf)  # to the nearest center so far
    for _ in range(count):
        center = candidates[squared_distances.argmax()]
        centers.append(center)
        squared_distances = np.minimum(squared_distances, ((candidates - center) ** 2).sum(axis=1))
    return np.array(centers)
