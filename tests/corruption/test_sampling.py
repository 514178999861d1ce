"""Test that each kind of corruption has its documented effect."""

from itertools import product

import numpy as np
import pytest
from helpers import make_random_states
from hypothesis import given
from hypothesis import strategies as st

import hopcli


@given(st.integers(0, 35), st.integers(0, 2**70))
def test_flips_changes_exact_pixel_count(flip_count, seed):
    patterns = make_random_states(0, 4, 5, 7)
    patterns.flags.writeable = False
    corrupted = hopcli.corrupt(patterns, flips=flip_count, seed=seed)
    assert (corrupted != patterns).sum(axis=(1, 2)).tolist() == [flip_count] * 4


def test_noise_flips_expected_fraction_and_is_reproducible():
    patterns = make_random_states(0, 1_000, 100)
    noisy = hopcli.corrupt(patterns, noise=0.2, seed=1)
    assert (noisy != patterns).mean() == pytest.approx(0.2, abs=0.005)
    assert np.array_equal(noisy, hopcli.corrupt(patterns, noise=0.2, seed=1))
    assert np.array_equal(hopcli.corrupt(patterns, noise=0), patterns)
    assert np.array_equal(hopcli.corrupt(patterns, noise=1), -patterns)


def test_erase_only_removes_foreground():
    patterns = make_random_states(0, 1_000, 100)
    erased = hopcli.corrupt(patterns, erase=0.3, seed=1)
    assert (erased <= patterns).all()
    assert (erased[patterns > 0] < 0).mean() == pytest.approx(0.3, abs=0.01)


@pytest.mark.parametrize("fraction", [0, 0.1, 0.25, 0.3, 0.5, 1])
def test_occlude_clears_one_rectangle(fraction):
    for block in hopcli.corrupt(np.ones((20, 10, 10)), occlude=fraction, seed=1) < 0:
        assert block.sum() == pytest.approx(100 * fraction, abs=2)
        assert block.sum() == block.any(axis=0).sum() * block.any(axis=1).sum()


def test_corruption_and_update_order_use_independent_random_streams(digits):
    model = hopcli.store(digits, rule="projection")

    def is_recalled(corruption_seed, recall_seed):
        probe = hopcli.corrupt(digits[:1], flips=33, seed=corruption_seed)
        return model.recall(probe, seed=recall_seed).labels == ["0"]

    same_seed_rate = np.mean([is_recalled(seed, seed) for seed in range(300)])
    different_seed_rate = np.mean([is_recalled(seed, seed + 1_000) for seed in range(300)])
    assert same_seed_rate == pytest.approx(different_seed_rate, abs=0.12)


@pytest.mark.parametrize("max_distance", [1, 2])
def test_shift_uses_eight_directions_and_pads_with_background(max_distance):
    center_dots = -np.ones((500, 7, 7))
    center_dots[:, 3, 3] = 1
    shifted_dots = hopcli.corrupt(center_dots, shift=max_distance, seed=1)
    offsets = {(row - 3, column - 3) for _, row, column in np.argwhere(shifted_dots > 0)}
    expected_offsets = {
        (distance * down, distance * right)
        for distance in (1, max_distance)
        for down, right in product((-1, 0, 1), repeat=2)
    }
    assert offsets == expected_offsets - {(0, 0)}

    shifted_squares = hopcli.corrupt(np.ones((50, 7, 7)), shift=1, seed=1)
    assert set((shifted_squares < 0).sum(axis=(1, 2))) == {7, 13}


def test_mask_applies_last_and_uses_same_block_as_occlude():
    solid = np.ones((30, 10, 10))
    masked = hopcli.corrupt(solid, mask=0.3, seed=1)
    assert np.array_equal(np.isnan(masked), hopcli.corrupt(solid, occlude=0.3, seed=1) < 0)
    combined = hopcli.corrupt(solid, noise=1, occlude=1, mask=0.3, seed=1)
    assert (np.isnan(combined).sum(), (combined == 1).sum()) == (30 * 30, 30 * 70)


def test_single_row_shifts_only_horizontally():
    shifted = hopcli.corrupt([[1, 1, 1, -1]], shift=1, count=20, seed=1)
    assert {tuple(row) for row in shifted.tolist()} == {(1, 1, -1, -1), (-1, 1, 1, 1)}


def test_fill_is_the_negative_of_occlude():
    patterns = make_random_states(0, 20, 7, 9)
    filled = hopcli.corrupt(patterns, fill=0.3, seed=1)
    assert np.array_equal(filled, -hopcli.corrupt(-patterns, occlude=0.3, seed=1))
    assert (filled > patterns).any()


@pytest.mark.parametrize("kind", ["rotate", "scale"])
def test_zero_deformation_changes_nothing(kind):
    patterns = make_random_states(0, 20, 7, 9).astype(float)
    patterns[:, 2:4, 3] = np.nan
    assert np.array_equal(hopcli.corrupt(patterns, **{kind: 0}), np.nan_to_num(patterns))


def test_rotation_is_uniform_and_keeps_lengths_in_a_wide_frame():
    bar = -np.ones((1, 41, 81))
    bar[0, 19:22, 25:56] = 1
    angles = []
    for bitmap in hopcli.corrupt(bar, rotate=60, count=800, seed=1):
        points = np.argwhere(bitmap > 0) - (20, 40)
        variances, axes = np.linalg.eigh(np.cov(points.T))
        assert np.sqrt(12 * variances[1]) == pytest.approx(31, abs=2)
        angles.append(np.degrees(np.arctan(axes[0, 1] / axes[1, 1])))
    assert np.percentile(angles, [0, 25, 75, 100]) == pytest.approx([-60, -30, 30, 60], abs=7)


def test_each_axis_is_scaled_independently():
    square = np.pad(np.ones((1, 40, 40)), ((0,), (20,), (20,)), constant_values=-1)
    masks = hopcli.corrupt(square, scale=0.3, count=200, seed=1) > 0
    heights, widths = (masks.any(axis=axis).sum(axis=1) for axis in (2, 1))
    assert [heights.min(), heights.max(), widths.min(), widths.max()] == [28, 52, 28, 52]
    assert abs(np.corrcoef(heights, widths)[0, 1]) < 0.2


def test_rotation_has_no_ceiling_and_a_limit(run_cli, run_json):
    assert run_json("sweep --rotate 10 --rule hebb --trials 10")["rows"][0]["ceiling"] is None
    assert run_json("sweep --fill 0.1 --rule hebb --trials 10")["rows"][0]["ceiling"] == 1
    assert "0 to 180 degrees" in run_cli("demo --rotate 181", code=2).stderr
