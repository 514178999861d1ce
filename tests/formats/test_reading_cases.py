"""Read the real-world file layouts in fixtures/cases, and compare them with reference files."""

import numpy as np
import pytest
from helpers import FIXTURES

import hopcli

CASES = FIXTURES / "cases"
DIGITS = "0 1 2 3 4 5 6 7 8 9"
# The arguments of `show` → the reference input with the same bitmaps, and the expected labels.
REFERENCE_CASES = {
    "data-sets/x-y.npz": ("clean/247.txt", "2 4 7"),
    "data-sets/x-y.mat --shape 10x10": ("clean/247.txt", "2 4 7"),
    "data-sets/x-y.mat": ("clean/247.txt", "2 4 7"),
    "data-sets/signed-greys.txt": ("clean/16x16.txt", DIGITS),
    "data-sets/one-hot.data": ("clean/16x16.txt", DIGITS),
    "data-sets/one-hot.data --shape 16x16": ("clean/16x16.txt", DIGITS),
    "data-sets/label-after.txt": ("clean/32x32.txt", "2 4 7"),
    "labels/wrapped-data.json": ("clean/247.txt", "wrapped-data-1 wrapped-data-2 wrapped-data-3"),
    "labels/wrapped-data-labels.json": ("clean/247.txt", "2 4 7"),
    "labels/wrapped-with-size.json": (
        "clean/247.txt",
        "wrapped-with-size-1 wrapped-with-size-2 wrapped-with-size-3",
    ),
    "labels/cp1252.txt": ("clean/247.txt", r"\xe9 \xe8 \xfc"),
    "labels/gbk.txt": ("clean/247.txt", r"\xb6\xfe \xcb\xc4 \xc6\xdf"),
    "typed/flat-rows.csv": ("clean/247.txt", "flat-rows-1 flat-rows-2 flat-rows-3"),
    "code/flat.c": ("clean/247.txt", "flat-1 flat-2 flat-3"),
    "code/block-comments.c": (
        "clean/247.txt",
        "block-comments-1 block-comments-2 block-comments-3",
    ),
    "code/defines.c": ("clean/247.txt", "two four seven"),
    "code/java.txt": ("clean/247.txt", "two four seven"),
    "code/python-strings.txt": ("clean/247.txt", "two four seven"),
    "code/python-tuples.txt": ("clean/247.txt", "two four seven"),
    # Every pattern in a MATLAB variable is labeled with the variable's name.
    "matlab/12x10x10.mat": ("clean/12x10.txt", "digits " * 10),
    "matlab/10x10x10.mat": ("builtin:digits", "digits " * 10),
    "matlab/10x10x10-numpy.mat": ("builtin:digits", "digits " * 10),
    "matlab/newhop-T.mat": ("builtin:digits", "T " * 10),
    "matlab/newhop-T.mat --shape 10x10": ("builtin:digits", "T " * 10),
    "saved/comment-line.json": ("clean/247.txt", "2 4 7"),
    "saved/fenced.json": ("clean/247.txt", "2 4 7"),
    "saved/remarks-column.csv": ("clean/247.txt", "2 4 7"),
    "saved/numbers-as-text.json": ("clean/247.txt", "2 4 7"),
}
# The arguments of `show` → the expected labels.
LABEL_CASES = {
    "data-sets/keras.npz": f"{DIGITS} 2 4 7",
    "data-sets/qmnist-test-images-idx3-ubyte": DIGITS,
    "data-sets/class-index/train": "2 2 4 4 7 7",
    "data-sets/class-index": "2 2 4 4 7 7 2 2 4 4 7 7",
    "labels/photos/2 labels/photos/4 labels/photos/7": "2 2 4 4 7 7",
    "labels/skipped": "7 7 7",
    "labels/sorted.csv --shape 10x10": " ".join(np.repeat(list("0127"), 80)),
    "matlab/string-object.mat": "seven",
    "matlab/string-cell.mat": "two seven",
}
# The arguments of `recall` → the expected recalled labels.
RECALL_CASES = {
    "data-sets/emnist-digits-test-images-idx3-ubyte": DIGITS,
    "data-sets/signed-greys.txt": DIGITS,
    "data-sets/one-hot.data": DIGITS,
    "typed/large-7.txt": "7",
    "ink/inverted-7-drawing.txt --ink light": "7",
    "ink/inverted-7.txt --ink light": "7",
    "ink/paper-255.csv --ink dark": "7",
    "ink/paper-255.npy --ink dark": "7",
    "ink/paper-grey.npy --ink dark": "2 4 7",
    "images/bad-exif.jpg": "7",
    "images/edited-wider.png": "7",
    "images/edited-margin.png": "7",
}


@pytest.fixture(autouse=True)
def cases_directory(run_cli, monkeypatch):
    """Change to the cases directory, after `run_cli` has changed to an empty one."""
    monkeypatch.chdir(CASES)


@pytest.mark.parametrize("arguments", REFERENCE_CASES)
def test_case_has_reference_bitmaps_and_expected_labels(run_json, arguments):
    reference, expected_labels = REFERENCE_CASES[arguments]
    patterns = run_json(f"show {arguments}")["patterns"]
    assert [pattern["state"] for pattern in patterns] == hopcli.read(reference).bitmaps.tolist()
    assert [pattern["label"] for pattern in patterns] == expected_labels.split()


@pytest.mark.parametrize("arguments", LABEL_CASES)
def test_case_has_expected_labels(run_json, arguments):
    patterns = run_json(f"show {arguments}")["patterns"]
    assert [pattern["label"] for pattern in patterns] == LABEL_CASES[arguments].split()


@pytest.mark.parametrize("arguments", RECALL_CASES)
def test_case_is_recalled_as_expected_digits(run_json, arguments):
    results = run_json(f"recall {arguments}")["results"]
    assert [result["label"] for result in results] == RECALL_CASES[arguments].split()


def test_two_dimensional_cell_array_pairs_with_its_labels(run_json):
    assert run_json("evaluate matlab/cells-2x3.mat")["correct"] == 6


def test_csv_label_may_contain_line_break():
    assert hopcli.read("saved/line-break-in-label.csv").labels[0] == "two\nbold"


def test_blank_line_does_not_split_csv_bitmap():
    assert np.array_equal(hopcli.read("saved/blank-line.csv"), hopcli.read("builtin:digits/4"))


def test_unsupported_tiff_error_suggests_png(run_cli):
    assert "save it as PNG" in run_cli("show images/grey-alpha-16.tiff", code=2).stderr


def test_several_splits_are_named_in_warning(run_cli):
    assert "x_train (10) and x_test (3)" in run_cli("show data-sets/keras.npz").stderr


def test_class_directory_with_mismatch_fails_expect(run_cli):
    run_cli("recall labels/skipped/7 --expect 7", code=1)


@pytest.mark.parametrize("directory", ["typed/mixed", "typed/mixed-pictures"])
def test_mixed_shapes_error_suggests_fit(run_cli, directory):
    message = run_cli(f"store {directory}", code=2).stderr
    assert "--fit" in message
    assert "--shape" not in message
    run_cli(f"store {directory} --fit 12x12")


@pytest.mark.parametrize("name", sorted(path.name for path in (CASES / "cities").iterdir()))
def test_city_table_gives_shortest_tour(run_json, name):
    result = run_json(f"tsp cities/{name} --restarts 32")
    assert result["length"] == pytest.approx(2_413 if name == "lat-lon.csv" else 220, abs=1)
    assert len(result["names"]) == 6
    if name == "remarks.csv":
        assert result["names"][0] == "Harbour"
