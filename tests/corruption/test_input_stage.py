"""Test the invariants, the accuracy and the confidences of the input stage."""

from functools import cache
from itertools import pairwise, product

import numpy as np
import pytest
from helpers import generate_handwritten_digits, load_digit_set, make_random_states
from hypothesis import given, settings
from hypothesis import strategies as st
from reference_decoder import CORRUPTIONS, decode_probes, make_corruption

import hopcli
from hopcli.corruption import likelihood
from hopcli.corruption.copies import CopyEstimator
from hopcli.corruption.estimate import FILL

MIXED_CORRUPTIONS = [*CORRUPTIONS.values(), make_corruption(noise=0.05, mask=0.4, shift=2)]


@cache
def store_digit_set(name, rule):
    return hopcli.store(load_digit_set(name), rule=rule)


def make_mixed_probes(model, copy_count):
    clean = np.tile(model.patterns.bitmaps, (copy_count, 1, 1))
    return np.concatenate([corrupt(clean, 5) for corrupt in MIXED_CORRUPTIONS])


def shift_bitmap(bitmap, down, right, fill):
    rows, columns = bitmap.shape
    padded = np.pad(bitmap, 5, constant_values=fill)
    return padded[5 - down : 5 - down + rows, 5 - right : 5 - right + columns]


def list_reference_corruptions():
    """Return (block masks, kind, priors, miss rate, add rate) for each 10x10 channel."""
    intervals = [
        (np.arange(10) >= start) & (np.arange(10) < start + length)
        for length in (4, 5, 6, 7, 8, 10)
        for start in range(11 - length)
    ]
    blocks = np.array(
        [
            np.outer(rows, columns)
            for rows, columns in product(intervals, repeat=2)
            if rows.mean() * columns.mean() <= 0.72
        ]
    )
    position_counts = np.prod([11 - blocks.any(axis=axis).sum(axis=1) for axis in (1, 2)], axis=0)
    block_weights = 1 / position_counts
    no_block = np.zeros((1, 10, 10), bool)
    unoccluded = [(no_block, *channel) for channel in likelihood.DEFAULT_CHANNELS]
    occluded = [
        (blocks, kind, prior * block_weights / block_weights.sum(), *rates)
        for channels in likelihood.BLOCK_CHANNELS.values()
        for kind, prior, *rates in channels
    ]
    return unoccluded + occluded


def run_exhaustive_input_stage(patterns, probe):
    """Return the start state and the pattern posteriors, summed pixel by pixel without pruning."""
    shifts, log_priors = likelihood.build_shift_priors((10, 10), len(patterns))
    posteriors = np.zeros((len(shifts), len(patterns)))
    weights = np.zeros((len(shifts), 10, 10))
    for shift_index, corruption in product(range(len(shifts)), list_reference_corruptions()):
        blocks, kind, prior, miss_rate, add_rate = corruption
        shifted = np.array([shift_bitmap(bitmap, *shifts[shift_index], -1) for bitmap in patterns])
        foreground = np.where(blocks, kind == FILL, (shifted > 0)[:, None])
        if_foreground, if_background = (
            np.log(np.where(probe > 0, rate, np.where(probe < 0, 1 - rate, 1))).ravel()
            for rate in (1 - miss_rate, add_rate)
        )
        log_likelihoods = foreground.reshape(*foreground.shape[:2], -1) @ (
            if_foreground - if_background
        )
        joint = prior * np.exp(log_likelihoods + if_background.sum() + log_priors[shift_index])
        log_ratios = np.where(
            probe > 0, np.log((1 - miss_rate) / add_rate), np.log((1 - add_rate) / miss_rate)
        )
        posteriors[shift_index] += joint.sum(axis=1)
        weights[shift_index] += np.tensordot(joint.sum(axis=0), ~blocks, 1) * log_ratios
    best_index = posteriors.sum(axis=1).argmax()
    weighted_probe = probe * weights[best_index] / weights[best_index].max()
    start = shift_bitmap(weighted_probe, *-shifts[best_index], 0)
    return start, posteriors.sum(axis=0) / posteriors.sum()


def test_copy_estimator_matches_exhaustive_sum():
    model = store_digit_set("drawn", "dense")
    patterns = model.patterns
    filled = hopcli.corrupt(patterns.bitmaps[::3], fill=0.25, seed=1)
    probes = np.concatenate([make_mixed_probes(model, 1)[3::7], filled]).astype(np.int8)
    estimator = CopyEstimator(patterns, patterns.classes)
    estimate = estimator.score_rows(probes.reshape(-1, 100), np.arange(len(probes)))
    for probe, levels, posteriors in zip(
        probes, estimate.start_levels, estimate.top_posteriors, strict=True
    ):
        expected_start, expected_posteriors = run_exhaustive_input_stage(patterns.bitmaps, probe)
        # The input stage quantizes the weights, and rounds nearly full weights up.
        assert np.abs(levels / 32 - expected_start.ravel()).max() < 0.2
        assert posteriors == pytest.approx(expected_posteriors, abs=0.02)


@settings(max_examples=40)
@given(st.integers(0, 999), st.integers(1, 14), st.integers(1, 14), st.integers(1, 40))
def test_input_stage_preserves_pixel_signs_for_any_shape(seed, rows, columns, pattern_count):
    patterns = make_random_states(seed, pattern_count, rows, columns)
    clean = hopcli.Patterns.from_array(patterns)
    corruptions = {"erase": 0.6}, {"occlude": 0.4, "shift": 1}, {"noise": 0.3, "mask": 0.3}
    probes = np.concatenate(
        [hopcli.corrupt(clean, seed=seed, **levels).bitmaps for levels in corruptions]
    )
    result = hopcli.store(patterns, rule="dense").recall(np.where(probes, probes, np.nan))
    for probe, start, shift, kind in zip(
        probes, result.starts, result.shifts, result.damages, strict=True
    ):
        assert kind == "deform" or (start * shift_bitmap(probe, *shift, 0) == np.abs(start)).all()
        assert np.abs(start).max() <= 1


def test_final_state_is_steepest_descent_from_start_state(model):
    result = model.recall(make_mixed_probes(model, 2), trajectory=True)
    for index, start in enumerate(result.starts):
        state = start.ravel().copy()
        step_count = 0
        while True:
            fields = model.weights @ state - model.thresholds
            gains = np.abs(fields) - state * fields
            if gains.max() <= 0:
                break
            state[gains.argmax()] = np.sign(fields[gains.argmax()])
            step_count += 1
        assert state.tolist() == result.states[index].ravel().tolist()
        assert step_count == result.steps[index]

        trajectory = result.trajectory(index)
        start_index = int(trajectory.is_preprocessed)
        assert np.array_equal(trajectory.states[start_index], start)
        assert all(after < before for before, after in pairwise(trajectory.energies[start_index:]))
    assert np.array_equal(model.recall(result.starts, raw=True).states, result.states)


@pytest.mark.parametrize("rule", ["robust", "dense"])
def test_probe_result_is_independent_of_batch(rule):
    model = store_digit_set("seven-segment", rule)
    probes = make_mixed_probes(model, 12)
    for update in {model.update, "sync", "sequential"}:
        batch = model.recall(probes, update)
        for index in range(0, len(probes), 23):
            single = model.recall(probes[index], update)
            assert np.array_equal(single.starts, batch.starts[index])
            assert np.array_equal(single.states, batch.states[index])
            assert np.array_equal(
                single.confidences, batch.confidences[index : index + 1], equal_nan=True
            )


@pytest.mark.parametrize(
    ("rule", "max_mean_gap", "max_gap"), [("robust", 1.5, 5), ("dense", 0.5, 1.5)]
)
def test_recall_is_near_reference_decoder_with_few_confident_errors(
    model, digits, rule, max_mean_gap, max_gap
):
    if rule != "robust":
        model = store_digit_set("digits", rule)
    source_indices = np.arange(1_500) % 10
    percentage_gaps = []
    for corrupt in CORRUPTIONS.values():
        probes = corrupt(digits[source_indices], 3)
        result = model.recall(probes)
        is_correct = result.match_indices == source_indices
        reference_accuracy = (decode_probes(digits, probes) == source_indices).mean()
        percentage_gaps.append(100 * (reference_accuracy - is_correct.mean()))
        assert ((result.confidences >= 0.9) & ~is_correct).mean() <= 0.025
    assert np.mean(percentage_gaps) < max_mean_gap
    assert max(percentage_gaps) < max_gap


@pytest.mark.parametrize(("noise", "max_error_rate"), [(0, 0.04), (0.05, 0.08)])
def test_other_handwriting_styles_give_few_confident_errors(model, noise, max_error_rate):
    handwritten = np.concatenate([generate_handwritten_digits(seed) for seed in range(30)])
    result = model.recall(hopcli.corrupt(handwritten, noise, 1))
    is_wrong = result.match_indices != np.arange(300) % 10
    assert ((result.confidences >= 0.9) & is_wrong).mean() < max_error_rate


def test_locally_edited_digit_is_accepted(model, digits):
    edited = digits.copy()
    edited[:, 8:, :3] = 1
    assert model.recall(edited).answers == [*"0123456789"]


@pytest.mark.parametrize(
    ("flip_count", "min_confidence", "max_confidence"), [(0, 0.99, 1), (4, 0, 0.01)]
)
def test_confidence_drops_when_inverted_probe_fits_much_better(
    flip_count, min_confidence, max_confidence
):
    """The probe is the exact inverse of pattern 0, and `flip_count` pixels from pattern 1."""
    patterns = make_random_states(0, 3, 10, 10)
    probe = -patterns[0]
    patterns[1] = probe
    patterns[1, 0, :flip_count] *= -1
    result = hopcli.store(patterns, rule="dense").recall(probe)
    assert result.labels == ["1"]
    assert min_confidence <= result.confidences[0] <= max_confidence


def measure_calibration_errors(is_correct, probabilities):
    """Return the accuracy minus the mean probability, in the bins from 0.5, 0.7 and 0.9."""
    bins = [(probabilities >= start) & (probabilities < start + 0.2) for start in (0.5, 0.7, 0.9)]
    return np.array([(is_correct - probabilities)[in_bin].mean() for in_bin in bins])


def test_posteriors_of_copies_are_calibrated_and_confidences_are_not_too_high():
    model = store_digit_set("drawn", "dense")
    probes = make_mixed_probes(model, 1_000)
    result = model.recall(probes)
    is_correct = result.match_indices == np.arange(len(result)) % 10
    estimator = CopyEstimator(model.patterns, model.patterns.classes)
    estimate = estimator.score_rows(probes.reshape(-1, 100).astype(np.int8), np.arange(len(probes)))
    posteriors = np.where(result.no_match, np.nan, estimate.get_posteriors(result.match_indices))
    errors = measure_calibration_errors(is_correct, posteriors)
    assert (errors > -0.05).all()
    assert (errors < 0.07).all()
    # Confidences also allow for redrawn glyphs, which these probes do not include.
    assert (measure_calibration_errors(is_correct, result.confidences) > -0.05).all()
    assert abs(np.nanmean(is_correct - result.confidences)) < 0.01


@pytest.mark.parametrize("shape", [(12, 7), (28, 28)])
def test_input_stage_improves_recall_for_other_shapes(shape):
    rows, columns = (np.arange(side) * 10 // side for side in shape)
    patterns = hopcli.Patterns.from_array(generate_handwritten_digits(1)[:, rows][:, :, columns])
    model = hopcli.store(patterns, rule="dense")
    probes = hopcli.corrupt(patterns, count=20, seed=1, shift=1, occlude=0.3, noise=0.03)

    def measure_accuracy(raw):
        return np.mean(np.array(model.recall(probes, raw=raw).labels) == probes.labels)

    assert measure_accuracy(raw=False) > max(0.95, measure_accuracy(raw=True))


def test_textbook_rules_have_no_input_stage(digits):
    probes = hopcli.corrupt(digits, seed=1, shift=1, erase=0.3)
    result = hopcli.store(digits, rule="projection").recall(probes)
    assert np.array_equal(result.starts, probes)
    assert not result.shifts.any()
    assert set(result.damages) == {None}


def test_auto_rule_keeps_the_dhnn_for_up_to_sixteen_patterns(run_cli):
    output = run_cli("store builtin:letters --select 1-16").stdout
    assert "robust rule (chosen by auto)" in output
    assert "--rule dense recalls" in output
    assert hopcli.store(hopcli.read("builtin:letters")[:17]).rule == "dense"
    assert hopcli.store("builtin:letters", update="steepest").rule == "robust"
    assert "--rule dense" not in run_cli("store builtin:seven-segment").stdout


def test_filled_block_is_discounted(model, digits):
    probe = digits[1].copy()
    probe[:5, :5] = 1
    result = model.recall(probe)
    assert (result.answers, result.damages) == (["1"], ["fill"])
    assert np.abs(result.starts[:4, :4]).max() < 0.1
    assert np.array_equal(result.starts[6:], probe[6:])


def test_terminal_and_json_output_report_estimated_corruption(run_cli, run_json, digits):
    probe = np.roll(digits[8], 1, axis=1)
    probe[:5] = -1
    np.save("probe.npy", probe)
    output = run_cli("recall probe.npy").stdout
    for expected in ("preprocessed", "recalled 8 (99%)", "shifted 1 left, occluded block"):
        assert expected in output

    (result,) = run_json("recall probe.npy --trajectory")["results"]
    assert (result["shift"], result["damage"]) == ([0, -1], "occlude")
    first_states = [step["state"] for step in result["trajectory"][:2]]
    assert first_states == [probe.tolist(), result["start"]]
    assert run_json("recall probe.npy --raw")["results"][0]["start"] == probe.tolist()


def test_shift_of_three_pixels_is_undone(model):
    probes = hopcli.corrupt("builtin:digits", shift=3, count=20, seed=1)
    assert hopcli.recall(probes).labels == probes.labels
