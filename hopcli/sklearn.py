"""A Hopfield network as a scikit-learn classifier. It requires the `sklearn` extra."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from hopcli.api.model import Model, RuleSpec
from hopcli.core import limits
from hopcli.core.arrays import Array, flatten_bitmaps, to_bipolar
from hopcli.core.errors import HopcliError, emit_warning, import_extra
from hopcli.core.patterns import Patterns
from hopcli.core.validation import validate_integer

import_extra("sklearn", "sklearn")

from sklearn.base import BaseEstimator, ClassifierMixin  # noqa: E402
from sklearn.utils.multiclass import check_classification_targets  # noqa: E402
from sklearn.utils.validation import check_is_fitted, validate_data  # noqa: E402

MAX_DEFAULT_LEVELS = 16


class HopfieldClassifier(ClassifierMixin, BaseEstimator):
    """A classifier that stores the training set in a Hopfield network and recalls from a sample.

    Each feature is thermometer-coded: it becomes `levels` neurons, which turn on one after another
    at the quantiles of its distinct values in the training set, which an outlier barely moves.
    A sample gets the class of the stored pattern that is nearest to its final state. As usual in
    scikit-learn, `fit` validates the parameters.

    Args:
        rule: The storage rule: a name, "FILE.py:NAME", or a function from (P, N) patterns to
            weights.
        levels: The number of neurons for each feature. The default is 16, or fewer if no feature
            has that many steps between distinct values.
        store: "samples" stores every sample, and "prototypes" the majority vote of each class. The
            default is "samples" for "dense", and "prototypes" for the rules with weights, which
            hold few patterns.
        update: The update schedule. The default is the rule's.
        beta: The inverse temperature of the "dense" rule.
        seed: The seed of the dynamics.

    Attributes:
        classes_: The distinct class labels.
        model_: The `hopcli.Model` that stores the patterns. `encode` returns its states.
        pattern_classes_: The (P,) index into `classes_` of each stored pattern.
        thresholds_: The (features, levels) values above which the neurons turn on.

    Example:
        >>> from hopcli.sklearn import HopfieldClassifier
        >>> classifier = HopfieldClassifier(levels=4).fit([[0, 9], [9, 0]], ["up", "right"])
        >>> classifier.predict([[1, 7], [7, 2]]).tolist()
        ['up', 'right']
    """

    def __init__(
        self,
        rule: RuleSpec = "dense",
        *,
        levels: int | None = None,
        store: str | None = None,
        update: str | None = None,
        beta: float | None = None,
        seed: int = 0,
    ) -> None:
        self.rule = rule
        self.levels = levels
        self.store = store
        self.update = update
        self.beta = beta
        self.seed = seed

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Encode the training set and store it, with a warning if any pattern is unstable.

        Args:
            X: The (samples, features) training data.
            y: The (samples,) class labels.

        Returns:
            This classifier.
        """
        features, labels = validate_data(self, X, y, dtype=float)
        check_classification_targets(labels)
        if self.store not in (None, "samples", "prototypes"):
            raise HopcliError(f"`store` is {self.store!r}; give 'samples' or 'prototypes'")
        self.classes_, class_indices = np.unique(labels, return_inverse=True)
        self.thresholds_ = self._compute_thresholds(features)
        states = self._apply_thresholds(features)

        default_store = "samples" if self.rule == "dense" else "prototypes"
        if (self.store or default_store) == "prototypes":
            distinct_indices = np.unique(class_indices)
            means = [states[class_indices == index].mean(axis=0) for index in distinct_indices]
            states = to_bipolar(np.array(means))
            class_indices = distinct_indices
        self.pattern_classes_ = class_indices
        patterns = Patterns(states[:, None], [str(self.classes_[index]) for index in class_indices])
        model = Model.from_patterns(self.rule, patterns, beta=self.beta, updates=[self.update])
        self.model_ = model.replace_defaults(self.update)
        if not (stable := self.model_.stable).all():
            emit_warning(
                f"Only {stable.sum():,} of {len(stable):,} patterns are stable; try another `rule`."
            )
        return self

    def encode(self, X: ArrayLike) -> Array:
        """Convert samples to the states that the network starts from.

        Args:
            X: The (samples, features) data.

        Returns:
            A (samples, features × levels) int32 array of ±1.
        """
        check_is_fitted(self)
        features = validate_data(self, X, reset=False, dtype=float)
        return self._apply_thresholds(features).astype(np.int32)

    def predict(self, X: ArrayLike) -> Array:
        """Classify samples by running the network from each.

        Args:
            X: The (samples, features) data.

        Returns:
            The (samples,) class labels.
        """
        states = self.encode(X)
        result = self.model_.recall(states[:, None], seed=self.seed, raw=True, orders=1)
        return self.classes_[self.pattern_classes_[result.nearest_indices]]

    def _compute_thresholds(self, features: Array) -> Array:
        """Return (features, levels) thresholds at the quantiles of each column of `features`.

        A repeated value counts once, or a sparse feature would have most of its thresholds at 0.
        """
        sample_count, feature_count = features.shape
        distinct_values = [np.unique(column) for column in features.T]
        max_levels = max(limits.MAX_NEURONS // feature_count, 1)
        if self.levels is None:
            step_count = max(map(len, distinct_values)) - 1
            levels = min(max(step_count, 1), MAX_DEFAULT_LEVELS, max_levels)
        else:
            levels = validate_integer("levels", self.levels, 1, max_levels)
        limits.check_patterns(sample_count, levels * feature_count)
        fractions = (np.arange(levels) + 0.5) / levels
        return np.array([np.quantile(values, fractions) for values in distinct_values])

    def _apply_thresholds(self, features: Array) -> Array:
        """Return the (samples, neurons) ±1 thermometer code of validated `features`."""
        return flatten_bitmaps(to_bipolar(features[:, :, None] > self.thresholds_))
