"""Test the kinds of generated line that require no installed fonts."""

import numpy as np
import pytest

import hopcli
from hopcli.recognition import ctc
from hopcli.recognition.alphabet import ALPHABET
from hopcli.training.lines.samples import generate_sample

SEEDS = range(10**7, 10**7 + 60)  # `builtin:numbers` was not trained on these


def extract_digits(characters):
    return "".join(filter(str.isdigit, characters))


@pytest.mark.parametrize("kind", ["handwritten", "stencil"])
def test_samples_are_reproducible_and_match_their_labels(kind):
    samples = [generate_sample(seed, {kind: 1}) for seed in SEEDS]
    assert np.array_equal(samples[0].image, generate_sample(SEEDS[0], {kind: 1}).image)

    targets = [sample.target for sample in samples]
    allowed_classes = ctc.stack_sequences(
        [sample.allowed_classes.astype(float) for sample in samples]
    )
    has_alignment = ctc.compute_likelihoods(allowed_classes, targets) > 0.5
    assert np.mean(has_alignment) > 0.8

    expected = [extract_digits(ALPHABET[index] for index in target) for target in targets]
    readings = hopcli.ocr([sample.image for sample in samples])
    recognized = [extract_digits(reading.text or "") for reading in readings]
    assert np.mean(np.equal(expected, recognized)) > 0.55
