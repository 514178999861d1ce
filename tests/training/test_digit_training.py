"""Test the samples of `builtin:reader` that need no fonts, and its training with PyTorch."""

import numpy as np
import pytest

import hopcli
from hopcli.api.reader import ReaderModel
from hopcli.recognition import digit_network
from hopcli.training.digits import samples
lazy from hopcli.training import trainable
lazy from hopcli.training.digits import descent

# The subjects that need no installed fonts.
MIXTURE = {
    "typed_digit": 3,
    "segment_digit": 1,
    "builtin": 3,
    "typed_letter": 1,
    "shape": 1,
    "negative": 1,
    "lighting": 1,
    "nothing": 1,
}


@pytest.fixture
def batch():
    return samples.generate_samples(range(30), MIXTURE)


def test_samples_are_reproducible_and_labeled_as_the_shipped_model_reads_them(batch):
    assert np.array_equal(batch.views, samples.generate_samples(range(30), MIXTURE).views)
    network = hopcli.load("builtin:reader").network
    features = network.extract_features(batch.views / 127.5 - 1)
    predicted = network.compute_class_probabilities(features).argmax(axis=1)
    assert (predicted == batch.classes).mean() > 0.7
    is_bitmap = batch.fonts != samples.OTHER_SHAPE
    is_builtin = network.estimate_builtin_font(features, batch.copy_log_ratios) > 0.5
    assert (is_builtin == (batch.fonts == samples.BUILTIN_FONT))[is_bitmap].mean() > 0.9


def test_training_reduces_the_loss_and_exports_the_same_function(monkeypatch, batch, tmp_path):
    torch = pytest.importorskip("torch", reason="requires PyTorch, from the `train` extra")
    monkeypatch.setattr(trainable, "WARMUP_STEPS", 2)
    torch.manual_seed(0)
    model = descent.TrainableReader()
    losses = descent.run_training_phase(
        model, trainable.TrainingPhase(MIXTURE, range(30), 25, 0.005)
    )
    assert losses[-1] < losses[0] / 2

    # The calibration is applied at recall only.
    monkeypatch.setattr(digit_network, "TEMPERATURE", 1)
    monkeypatch.setattr(digit_network, "FONT_LOGIT_OFFSET", 0)
    views = batch.views / np.float32(127.5) - 1
    with torch.no_grad():
        class_logits, font_logits = model.eval()(views, batch.copy_log_ratios)
    ReaderModel.from_network(model.export_network()).save(tmp_path / "reader.npz")
    network = hopcli.load(tmp_path / "reader.npz").network
    features = network.extract_features(views)
    probabilities = network.compute_class_probabilities(features)
    np.testing.assert_allclose(probabilities, class_logits.softmax(dim=1), atol=0.03)
    font_probabilities = network.estimate_builtin_font(features, batch.copy_log_ratios)
    np.testing.assert_allclose(font_probabilities, font_logits.sigmoid(), atol=0.03)
