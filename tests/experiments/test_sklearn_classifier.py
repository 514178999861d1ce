"""HopfieldClassifier as a scikit-learn estimator."""

import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import hopcli
from hopcli.sklearn import HopfieldClassifier


@parametrize_with_checks([HopfieldClassifier()])
def test_classifier_passes_the_estimator_checks(estimator, check):
    check(estimator)


def test_classifier_recognizes_grayscale_digits():
    images, labels = load_digits(return_X_y=True)
    assert cross_val_score(HopfieldClassifier(), images, labels, cv=3).mean() >= 0.9


def test_classifier_warns_about_unstable_patterns():
    with pytest.warns(hopcli.HopcliWarning, match="stable"):
        HopfieldClassifier("hebb").fit(*load_digits(return_X_y=True))


def test_grid_search_selects_the_better_rule():
    pipeline = make_pipeline(StandardScaler(), HopfieldClassifier(levels=2))
    search = GridSearchCV(pipeline, {"hopfieldclassifier__rule": ["hebb", "projection"]}, cv=2)
    search.fit(*load_digits(return_X_y=True))
    assert search.best_params_ == {"hopfieldclassifier__rule": "projection"}
    assert search.best_score_ > 0.7


@pytest.mark.parametrize("outlier", [999, -1e9])
def test_outlier_does_not_reduce_the_accuracy(outlier):
    images, labels = load_digits(return_X_y=True)
    training_images = images[::2].copy()
    training_images[0] = outlier
    classifier = HopfieldClassifier().fit(training_images, labels[::2])
    assert classifier.score(images[1::2], labels[1::2]) >= 0.97


def test_thresholds_follow_a_skewed_feature():
    features = 2.0 ** np.arange(40)[:, None]
    classifier = HopfieldClassifier(levels=4).fit(features, np.arange(40) // 8)
    assert (classifier.encode(features) > 0).sum(axis=0).tolist() == [35, 25, 15, 5]
