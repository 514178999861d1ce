"""The feed-forward learners of hopcli.engine.rivals."""

import doctest

import numpy as np
import pytest
lazy from sklearn.datasets import load_breast_cancer
lazy from sklearn.model_selection import KFold
lazy from sklearn.neural_network import MLPClassifier
lazy from sklearn.pipeline import make_pipeline
lazy from sklearn.preprocessing import StandardScaler

import hopcli
from hopcli.engine import rivals
from hopcli.engine.learning import compute_delta_error
from hopcli.engine.rivals import BASELINES, Associator, BackPropagation, SingleLayer, WinnerTakeAll

GATE_INPUTS = [[0, 0], [0, 1], [1, 0], [1, 1]]
AND_LABELS = [0, 0, 0, 1]
XOR_LABELS = [0, 1, 1, 0]


def test_docstring_examples_pass():
    results = doctest.testmod(rivals)
    assert results.attempted
    assert not results.failed


def test_associator_reproduces_the_targets_of_orthonormal_inputs():
    inputs = [[0.5, -0.5, 0.5, -0.5], [0.5, 0.5, -0.5, -0.5]]
    targets = [[1, -1], [1, 1]]
    associator = Associator().fit(inputs, targets)
    assert associator.weights.tolist() == [[1, 0, 0, -1], [0, 1, -1, 0]]
    assert associator.outputs(inputs).tolist() == targets


@pytest.mark.parametrize("rule", ["perceptron", "delta"])
def test_single_layer_learns_and_gate_and_reports_failure_on_xor(rule):
    learner = SingleLayer(rule).fit(GATE_INPUTS, AND_LABELS)
    assert learner.converged
    assert learner.predict(GATE_INPUTS).tolist() == AND_LABELS
    assert "not be linearly separable" in SingleLayer(rule).fit(GATE_INPUTS, XOR_LABELS).report


def test_delta_error_is_the_negative_gradient_of_the_squared_error():
    net_input = np.array([0.3])
    target = np.array([-1.0])

    def compute_loss(net_input):
        return (target - np.tanh(net_input)) ** 2 / 2

    gradient = (compute_loss(net_input + 1e-6) - compute_loss(net_input - 1e-6)) / 2e-6
    assert compute_delta_error(net_input, target) == pytest.approx(-gradient)


def test_widrow_hoff_converges_only_under_its_rate_bound():
    inputs = np.array([[1, -1, -1], [1, 1, -1]])
    assert np.linalg.eigvalsh(inputs.T @ inputs / 2) == pytest.approx([0, 1, 2])
    learner = SingleLayer("widrow-hoff", rate=0.2).fit(inputs, [[-1], [1]])
    assert learner.layer.weights == pytest.approx(np.array([[0, 1, 0]]), abs=1e-6)
    assert not SingleLayer("widrow-hoff", rate=0.55, epochs=100).fit(inputs, [[0.5], [1]]).converged


def test_winner_take_all_finds_cluster_centers():
    expected = np.array([[0, 0], [5, 5], [10, 0]])
    samples = expected.repeat(60, axis=0) + np.random.default_rng(0).normal(0, 0.3, (180, 2))
    centers = WinnerTakeAll().cluster(samples, units=3)
    assert centers[centers[:, 0].argsort()] == pytest.approx(expected, abs=0.2)


def test_backpropagation_learns_xor():
    learner = BackPropagation(hidden=4).fit(GATE_INPUTS, XOR_LABELS)
    assert learner.predict(GATE_INPUTS).tolist() == XOR_LABELS


def test_backpropagation_gradients_match_finite_differences():
    learner = BackPropagation(hidden=3, steps=5).fit(GATE_INPUTS, XOR_LABELS)
    samples = np.array(GATE_INPUTS, float)
    targets = np.eye(2)[XOR_LABELS]
    gradients = learner.compute_gradients(samples, targets)
    for parameter, gradient in zip(learner.parameters, gradients, strict=True):
        for index in np.ndindex(parameter.shape):
            original_value = parameter[index]
            parameter[index] = original_value + 1e-6
            upper_loss = learner.compute_loss(samples, targets)
            parameter[index] = original_value - 1e-6
            lower_loss = learner.compute_loss(samples, targets)
            parameter[index] = original_value
            assert gradient[index] == pytest.approx((upper_loss - lower_loss) / 2e-6, abs=1e-6)


def test_backpropagation_matches_scikit_learn_on_breast_cancer_data():
    features, labels = load_breast_cancer(return_X_y=True)

    def compute_mean_accuracy(learner):
        accuracies = []
        for train_rows, test_rows in KFold(3, shuffle=True, random_state=0).split(features):
            learner.fit(features[train_rows], labels[train_rows])
            accuracies.append(np.mean(learner.predict(features[test_rows]) == labels[test_rows]))
        return np.mean(accuracies)

    reference = make_pipeline(StandardScaler(), MLPClassifier(max_iter=1_000, random_state=0))
    assert compute_mean_accuracy(BackPropagation()) > compute_mean_accuracy(reference) - 0.02


@pytest.mark.parametrize("name", BASELINES)
def test_every_baseline_accepts_real_features_and_string_labels(name):
    samples = np.eye(3).repeat(30, axis=0) + np.random.default_rng(1).normal(0, 0.1, (90, 3))
    learner = BASELINES[name]().fit(samples, np.repeat(["a", "b", "c"], 30))
    assert learner.predict(np.eye(3)).tolist() == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("learner_type", "name", "value"),
    [
        (rivals.SingleLayer, "rule", "hebb"),
        (rivals.SingleLayer, "rate", -1),
        (rivals.SingleLayer, "epochs", 2.5),
        (rivals.WinnerTakeAll, "units", 0),
        (rivals.WinnerTakeAll, "presentations", -1),
        (rivals.WinnerTakeAll, "seed", "1"),
        (rivals.BackPropagation, "hidden", 0),
        (rivals.BackPropagation, "steps", -1),
        (rivals.BackPropagation, "batch", 0),
        (rivals.BackPropagation, "rate", float("nan")),
        (rivals.BackPropagation, "decay", -0.1),
        (rivals.BackPropagation, "seed", -1),
    ],
)
def test_constructor_rejects_an_invalid_parameter(learner_type, name, value):
    with pytest.raises(hopcli.HopcliError, match=name):
        learner_type(**{name: value})


def test_invalid_method_call_raises_a_hopcli_error():
    with pytest.raises(hopcli.HopcliError, match="`units` is 0"):
        rivals.WinnerTakeAll().cluster([[0], [1]], units=0)
    with pytest.raises(hopcli.HopcliError, match="not trained"):
        rivals.Nearest().predict([[0]])
    with pytest.raises(hopcli.HopcliError, match="2 features; give 1"):
        rivals.Nearest().fit([[0], [1]], ["a", "b"]).predict([[0, 1]])
