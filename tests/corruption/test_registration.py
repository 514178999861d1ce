"""Test the registration of deformed probes, and the confidence in probes that are no copies."""

import numpy as np
import pytest
from helpers import generate_handwritten_digits
from PIL import Image

import hopcli
from hopcli.core.resampling import make_pixel_coordinates
from hopcli.corruption.deformation import DeformationEstimator
from hopcli.corruption.warps import Warps


def redraw(bitmaps, width=1.0, slant=0.0, side=10):
    """Return `bitmaps` at `side` pixels, scaled in width and sheared to the right at the top."""
    redrawn = []
    for bitmap in bitmaps:
        large = Image.fromarray(np.uint8(255) * (bitmap > 0)).resize(
            (120, 120), Image.Resampling.NEAREST
        )
        matrix = 1 / width, slant / width, 60 - 60 * (1 + slant) / width, 0, 1, 0
        warped = large.transform((120, 120), Image.Transform.AFFINE, matrix)
        redrawn.append(np.asarray(warped.resize((side, side), Image.Resampling.BOX)) > 110)
    return np.where(redrawn, 1, -1)


def measure_accuracy(model, probes, **options):
    labels = model.recall(probes, **options).labels
    return np.mean(np.array(labels) == np.resize(model.labels, len(probes)))


@pytest.mark.parametrize(("name", "side"), [("digits", 10), ("letters", 10), ("digits", 30)])
def test_narrow_slanted_glyphs_are_recalled_only_through_registration(name, side):
    bitmaps = hopcli.read(f"builtin:{name}").bitmaps
    model = hopcli.store(redraw(bitmaps, side=side), rule="dense")
    probes = hopcli.corrupt(np.tile(redraw(bitmaps, 0.6, 0.3, side), (4, 1, 1)), 0.03, seed=1)
    assert measure_accuracy(model, probes) > 0.85
    assert measure_accuracy(model, probes, raw=True) < 0.8


@pytest.mark.parametrize("levels", [{"rotate": 30}, {"scale": 0.25}, {"fill": 0.25}], ids=str)
def test_corrupted_digits_are_recalled_and_never_confidently_wrong(model, digits, levels):
    result = model.recall(hopcli.corrupt(np.tile(digits, (20, 1, 1)), seed=1, **levels))
    is_correct = result.match_indices == np.arange(200) % 10
    assert is_correct.mean() > 0.98
    assert not (result.confidences[~is_correct] >= 0.9).any()


@pytest.mark.parametrize("noise", [0, 0.1])
def test_handwriting_is_recalled_from_the_built_in_font(model, noise):
    handwriting = np.concatenate([generate_handwritten_digits(seed) for seed in range(20)])
    probes = hopcli.corrupt(handwriting, noise, seed=1)
    assert measure_accuracy(model, probes) > measure_accuracy(model, probes, raw=True) + 0.05


def test_registered_values_come_from_the_probe_alone(model, digits):
    estimator = DeformationEstimator(model.patterns.pixels, model.patterns.classes)
    probes = redraw(digits, 0.6, 0.2).astype(np.int8)
    fit = estimator.fit_probes(probes)

    def register_probes(values):
        return estimator.register_probes(values, fit.warp_indices, fit.warp_weights)

    # For fixed warps, the result is a weighted mean of the probe's pixels and nothing else.
    assert not register_probes(0 * probes).any()
    assert np.allclose(register_probes(-probes), -register_probes(probes))
    assert (register_probes(np.ones_like(probes)) >= 0).all()
    result = model.recall(probes)
    rows = np.array(result.damages) == "deform"
    assert rows.sum() >= 8
    assert (
        np.abs(result.starts.reshape(10, -1) - register_probes(probes))[rows].max() <= 1 / 64 + 1e-6
    )


def test_inverse_warp_undoes_the_warp():
    warps = Warps.from_prior(90, glyph_width=0.8)
    points = make_pixel_coordinates((5, 5)) * np.float32(0.6)
    for index, mapped in enumerate(warps.map_to_pattern(points)):
        assert np.abs(warps.map_to_probe(mapped, np.array(index)) - points).max() < 0.06


def test_result_of_a_deformed_probe_does_not_depend_on_its_batch(model, digits):
    probes = hopcli.corrupt(np.tile(redraw(digits, 0.7, -0.15), (30, 1, 1)), 0.05, seed=1)
    together = model.recall(probes)
    for index in range(0, 300, 37):
        alone = model.recall(probes[index])
        assert np.array_equal(alone.starts, together.starts[index])
        assert alone.confidences[0] == pytest.approx(together.confidences[index], nan_ok=True)


def test_few_flipped_probes_pay_for_deformations(monkeypatch, model, digits):
    scored_counts = []
    fit_probes = DeformationEstimator.fit_probes
    monkeypatch.setattr(
        DeformationEstimator,
        "fit_probes",
        lambda self, bitmaps: scored_counts.append(len(bitmaps)) or fit_probes(self, bitmaps),
    )
    assert (
        model.recall(hopcli.corrupt(digits, 0.1, seed=1, count=100)).confidences > 0.9
    ).mean() > 0.99
    assert sum(scored_counts) < 20


def test_output_describes_the_deformation(run_cli, run_json, digits):
    np.save("probe.npy", redraw(digits[[8]], 0.7, 0.25))
    output = " ".join(run_cli("recall probe.npy -m builtin:digits").stdout.split())
    for expected in ("registered", "recalled 8", "% narrower", "degrees right"):
        assert expected in output
    (result,) = run_json("recall probe.npy -m builtin:digits")["results"]
    assert (result["damage"], result["shift"]) == ("deform", [0, 0])
    assert result["deformation"]["width"] == pytest.approx(0.7, abs=0.1)
    assert result["deformation"]["slant"] == pytest.approx(14, abs=6)


def test_two_overlaid_patterns_are_doubted():
    letters = hopcli.read("builtin:letters")
    model = hopcli.store([letters[label] for label in "OTXZF"], rule="dense")
    overlaid = np.maximum(letters["O"].bitmaps, letters["X"].bitmaps)
    assert model.recall(overlaid).confidences[0] < 0.6


def test_smooth_glyph_that_was_never_stored_is_doubted(model):
    letters = hopcli.read("builtin:letters")
    assert all(model.recall([letters[label] for label in "KMNWXY"]).doubts)


def test_many_examples_are_recalled_without_registration():
    examples = np.concatenate([generate_handwritten_digits(seed) for seed in range(45)])
    model = hopcli.store(examples, np.arange(450) % 10, rule="dense")
    assert "deform" not in model.recall(redraw(examples[:10], 0.6, 0.2)).damages
