"""Interpret a table of numbers as one or several patterns, or reject it."""

import numpy as np
import pytest
from helpers import format_grid

import hopcli


def test_grid_with_missing_row_is_rejected(run_cli, digits):
    assert "9x10" in run_cli("recall -", stdin=format_grid(digits[0][1:]), code=2).stderr


def test_last_column_is_label_even_if_first_gray_pixel_varies(work_directory):
    rows = np.random.default_rng(0).integers(17, size=(60, 65))
    rows[::2, 0] = 0
    rows[:, 64] = np.arange(60) * 7 % 10
    np.savetxt("set.csv", rows, "%d", ",")
    assert hopcli.read("set.csv").labels == [str(label) for label in rows[:, 64]]


@pytest.mark.parametrize("layout", ["side by side", "its columns"])
def test_interleaved_digits_are_rejected(run_cli, digits, layout):
    table = np.hstack(digits) if layout == "side by side" else digits.reshape(10, 100).T
    np.savetxt("sheet.csv", table, "%d", ",")
    assert f"seem to be {layout}" in run_cli("store sheet.csv --shape 10x10", code=2).stderr


@pytest.mark.parametrize("indices", [list(range(10)), [3] * 10, [1] * 5 + [7] * 5])
@pytest.mark.parametrize("table_shape", [(10, 100), (100, 10)])
def test_ten_flat_or_stacked_digits_are_not_interleaved(digits, indices, table_shape):
    for noise in 0, 0.1, 0.3:
        probes = hopcli.corrupt(digits[indices], noise, 1)
        assert np.array_equal(hopcli.read(probes.reshape(table_shape), shape=(10, 10)), probes)


def test_bars_of_increasing_width_are_not_interleaved():
    bars = np.where(np.tri(10), 1, -1)[:, None].repeat(10, axis=1)
    assert np.array_equal(hopcli.read(bars.reshape(10, 100)), bars)


def test_column_of_sums_is_not_grayscale(run_cli, digits):
    sums = np.arange(10) % 6 + 2
    np.savetxt("sums.csv", np.c_[digits[3] > 0, sums], "%d", ",")
    assert "2 is not a pixel" in run_cli("show sums.csv", code=2).stderr


def test_binary_rows_without_separators_are_not_grayscale(run_cli, work_directory):
    (work_directory / "three.txt").write_text(
        "111 010 111\n101 010 001\n101 010 111\n101 010 100\n"
    )
    assert "111 is not a pixel" in run_cli("show three.txt", code=2).stderr


def test_ambiguous_targets_error_names_target_shape_option(run_cli, work_directory):
    (work_directory / "b.txt").write_text("1 1 -1 -1\n1 -1 1 -1\n")
    assert "--target-shape 1x4" in run_cli("store random:2 --targets b.txt", code=2).stderr
