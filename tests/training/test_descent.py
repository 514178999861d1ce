"""Test the PyTorch training of `builtin:numbers`, and its agreement with the NumPy inference."""

import numpy as np
import pytest

import hopcli
from hopcli.recognition.class_memory import compute_class_probabilities
from hopcli.recognition.convolution import FEATURE_COUNT, FeatureMap, StripBatch
from hopcli.recognition.strips import standardize_strip
from hopcli.training.lines.samples import generate_sample
lazy from hopcli.training import descent, trainable

torch = pytest.importorskip("torch", reason="requires PyTorch, from the `train` extra")

MIXTURE = {"handwritten": 1, "stencil": 1}  # These kinds require no installed fonts.


@pytest.fixture(autouse=True)
def small_seeded_batches(monkeypatch):
    monkeypatch.setattr(descent, "BATCH_COLUMNS", 256)
    monkeypatch.setattr(trainable, "WARMUP_STEPS", 2)
    torch.set_num_threads(1)
    torch.manual_seed(0)


@pytest.fixture
def row():
    """Return three strips side by side, with gaps between them."""
    return StripBatch.from_strips(
        [standardize_strip(generate_sample(seed, MIXTURE).image) for seed in range(3)]
    )


def make_phase(step_count):
    return trainable.TrainingPhase(MIXTURE, range(6), step_count, learning_rate=0.004)


@pytest.mark.parametrize(("dtype_name", "tolerance"), [("float32", 1e-4), ("bfloat16", 0.1)])
def test_forward_pass_equals_the_numpy_feature_map(row, dtype_name, tolerance):
    model = descent.TrainableModel(getattr(torch, dtype_name)).eval()
    with torch.no_grad():
        # Batch normalization starts as the identity, which would hide an error in folding it.
        for norm in model.norms:
            norm.weight.uniform_(0.7, 1.3)
            norm.bias.normal_(0, 0.2)
            norm.running_mean.normal_(0, 0.2)
            norm.running_var.uniform_(0.7, 2)
        inputs = torch.from_numpy(row.pixels), torch.from_numpy(row.column_mask)
        features = model.compute_features(*inputs).numpy()
        probabilities = model(*inputs).softmax(dim=1).numpy()

    weights, biases, patterns = model.export_parameters()
    expected_features = FeatureMap(weights, biases)(row)
    assert 0.3 < np.abs(expected_features).mean() < 0.9  # neither near zero nor saturated
    np.testing.assert_allclose(features, expected_features, atol=tolerance)
    expected_probabilities = compute_class_probabilities(expected_features @ patterns.T)
    np.testing.assert_allclose(probabilities, expected_probabilities, atol=tolerance)


def test_training_updates_every_parameter_and_reduces_the_error():
    model = descent.TrainableModel()
    initial_values = {name: value.detach().clone() for name, value in model.named_parameters()}
    errors_per_line = descent.run_training_phase(model, make_phase(step_count=12))
    assert len(errors_per_line) == 12
    assert errors_per_line[-1] < errors_per_line[0] / 2
    for name, value in model.named_parameters():
        assert value.isfinite().all(), name
        assert not torch.equal(value, initial_values[name]), name
    assert model.patterns.abs().max() <= 1


def test_trained_model_can_be_saved_and_loaded(tmp_path, row):
    model = descent.train_number_model([make_phase(step_count=2)])
    model.save(tmp_path / "numbers.npz")
    features = hopcli.load(tmp_path / "numbers.npz").feature_map(row)
    assert features.shape == (len(row.column_mask), FEATURE_COUNT)
    assert np.isfinite(features).all()
    np.testing.assert_array_equal(features, model.feature_map(row))
