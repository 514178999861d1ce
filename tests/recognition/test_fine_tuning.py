"""Fine-tuning with `store --truth`, and the CTC loss and backpropagation that it uses."""

from itertools import groupby, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from images import render_text
from PIL import ImageOps

import hopcli
from hopcli.recognition import ctc
from hopcli.recognition.convolution import FEATURE_COUNT, FeatureMap, StripBatch


def test_mirrored_digits_are_learned_from_labels_alone(run_cli, run_json, work_directory):
    texts = ["".join(digits) for digits in product("2379", repeat=3)]
    np.random.default_rng(0).shuffle(texts)
    for split, split_texts in (("train", texts[:24]), ("test", texts[24:34])):
        (work_directory / split).mkdir()
        for text in split_texts:
            ImageOps.mirror(render_text(text[::-1])).save(f"{split}/{text}.png")
        rows = (f"{text}.png,{text}\n" for text in split_texts)
        (work_directory / split / "truth.csv").write_text("file,text\n" + "".join(rows))
    assert run_json("evaluate test --truth test/truth.csv")["accuracy"] <= 0.2
    assert "24 lines" in run_cli("store train --truth train/truth.csv -o m.npz").stdout
    assert run_json("evaluate test --truth test/truth.csv -m m.npz")["accuracy"] >= 0.9
    fine_tuned = hopcli.load("m.npz")
    assert hopcli.ocr(render_text("40.1"), model=fine_tuned)[0].text == "40.1"
    assert (fine_tuned.patterns.states != hopcli.load("builtin:numbers").patterns.states).any()


def test_fine_tuning_locates_the_text_lines_on_a_page(work_directory):
    render_text("12 5\n7.5", (900, 700), position=(300, 300)).save("a.png")
    render_text("8").save("b.png")
    (work_directory / "t.csv").write_text('file,text\na.png,"12 5\n7.5"\nb.png,"8\n9"\n')
    with pytest.warns(hopcli.HopcliWarning, match="b.png: skipped"):
        model = hopcli.store(["a.png", "b.png"], truth="t.csv")
    model.save("m.npz")
    assert model.fine_tuned_line_count == 2
    assert hopcli.ocr("a.png", model=model) == hopcli.ocr("a.png", model="m.npz")


@given(st.integers(0, 999), st.lists(st.integers(1, 2), max_size=4), st.integers(1, 5))
def test_ctc_matches_enumeration_of_all_alignments(seed, text, column_count):
    probabilities = np.random.default_rng(seed).dirichlet(np.ones(3), column_count)
    likelihood = 0.0
    joint_probabilities = np.zeros_like(probabilities)
    for alignment in product(range(3), repeat=column_count):
        if [class_index for class_index, _ in groupby(alignment) if class_index] == text:
            probability = probabilities[range(column_count), alignment].prod()
            likelihood += probability
            joint_probabilities[range(column_count), alignment] += probability

    # A longer second sequence forces the first to be padded.
    batch = ctc.stack_sequences([probabilities, np.ones((7, 3)) / 3])
    texts = [text, [1, 2, 1, 2, 1]]
    assert ctc.compute_likelihoods(batch, texts)[0] == pytest.approx(likelihood)
    posteriors = ctc.compute_posteriors(batch, texts)[0, :column_count]
    assert np.allclose(posteriors, joint_probabilities / (likelihood or 1))


def test_packed_strips_are_independent_and_gradients_match_finite_differences():
    feature_map = hopcli.load("builtin:numbers").feature_map
    rng = np.random.default_rng(0)
    strips = [rng.normal(0, 1, (32, width)) for width in (24, 40)]
    batch = StripBatch.from_strips(strips)
    trace = []
    features = feature_map(batch, trace)
    assert np.allclose(
        features[batch.column_slices[1]], feature_map(StripBatch.from_strips(strips[1:])), atol=1e-4
    )

    feature_gradient = rng.normal(0, 1, (len(features), FEATURE_COUNT)) * batch.column_mask[:, None]
    feature_gradient = feature_gradient.astype(np.float32)
    layer_count = len(feature_map.weights)

    def compute_loss(parameter_index, step):
        parameters = feature_map.weights + feature_map.biases
        parameters[parameter_index] = parameters[parameter_index] + step
        perturbed = FeatureMap(parameters[:layer_count], parameters[layer_count:])
        return (perturbed(batch) * feature_gradient).sum(dtype=float)

    for index, gradient in enumerate(feature_map.compute_gradients(trace, feature_gradient)):
        step = 0.02 * gradient / (gradient**2).sum()  # changes the loss by 0.02, to first order
        difference = compute_loss(index, step) - compute_loss(index, -step)
        assert difference == pytest.approx(0.04, rel=0.1)
