"""Read arrays from JSON, .npy, .npz, IDX and MAT files, and reject invalid or oversized files."""

import gzip
import io
import json
import struct
import sys
import zipfile

import numpy as np
import pytest
from helpers import make_random_states
from scipy.io import savemat
from scipy.sparse import csc_array

import hopcli
from hopcli.core import limits
from hopcli.formats import nested

BITMAPS = make_random_states(2, 3, 7, 5)


def encode_idx(array):
    return struct.pack(f">2xBB{array.ndim}I", 0x08, array.ndim, *array.shape) + array.tobytes()


def encode_oversized_npy_header():
    stream = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        stream, {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)}
    )
    return stream.getvalue()


def encode_zip(member_name, content):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(member_name, content)
    return stream.getvalue()


def encode_pickled_npy():
    stream = io.BytesIO()
    np.save(stream, np.array([{}, 1], object))
    return stream.getvalue()


@pytest.mark.parametrize(("suffix", "compress"), [("", bytes), (".gz", gzip.compress)])
def test_idx_images_pair_with_sibling_labels_file(work_directory, suffix, compress):
    grayscale = np.where(BITMAPS > 0, 200 + np.arange(5), np.arange(5)).astype(np.uint8)
    labels = np.array([7, 2, 1], np.uint8)
    (work_directory / f"t-images-idx3-ubyte{suffix}").write_bytes(compress(encode_idx(grayscale)))
    (work_directory / f"t-labels-idx1-ubyte{suffix}").write_bytes(compress(encode_idx(labels)))
    patterns = hopcli.read(work_directory)
    assert patterns.bitmaps.tolist() == BITMAPS.tolist()
    assert patterns.labels == ["7", "2", "1"]


@pytest.mark.parametrize(
    "images",
    [BITMAPS, BITMAPS > 0, BITMAPS.reshape(3, -1), np.asfortranarray(BITMAPS), BITMAPS[..., None]],
)
def test_npz_images_are_read_in_any_layout(work_directory, images):
    np.savez("set.npz", images=images, labels=[4.0, 5.0, 6.0])
    patterns = hopcli.read("set.npz", shape=(7, 5))
    assert patterns.bitmaps.tolist() == BITMAPS.tolist()
    assert patterns.labels == ["4", "5", "6"]


@pytest.mark.parametrize(
    ("pixel_key", "label_key", "labels"),
    [
        ("train_images", "train_labels", [2, 4, 7]),
        ("trainX", "trainY", [[2], [4], [7]]),
        ("arr_0", "arr_1", [2, 4, 7]),
        ("data", "target", ["2", "4", "7"]),
        ("images", "labels", np.eye(10)[[2, 4, 7]]),
    ],
)
@pytest.mark.parametrize(
    "save_arrays",
    [lambda arrays: np.savez("set.npz", **arrays), lambda arrays: savemat("set.mat", arrays)],
    ids=["npz", "mat"],
)
def test_pixels_pair_with_labels_in_any_container(
    work_directory, digits, pixel_key, label_key, labels, save_arrays
):
    bitmaps = digits[[2, 4, 7]]
    save_arrays({pixel_key: bitmaps.reshape(3, -1), label_key: np.array(labels)})
    patterns = hopcli.read(work_directory)
    assert patterns.labels == list("247")
    assert patterns.bitmaps.tolist() == bitmaps.tolist()


def test_bitmaps_named_x_and_y_are_not_pixels_and_labels(work_directory, digits):
    np.savez("letters.npz", X=digits[0], Y=digits[1])
    assert hopcli.read("letters.npz").labels == ["X", "Y"]


def test_json_records_and_wrappers_may_use_any_key(work_directory, digits):
    two, four = digits[[2, 4]].tolist()
    flat_two, flat_four = digits[[2, 4]].reshape(2, -1).tolist()
    labels_by_text = {
        json.dumps([{"label": 2, "grid": two}, {"label": 4, "grid": four}]): "2 4",
        json.dumps([{"y": 2, "x": flat_two}, {"y": 4, "x": flat_four}]): "2 4",
        json.dumps({"input": two, "target": four}): "input target",
        json.dumps({"width": 10, "height": 10, "glyphs": [two, four]}): "p-1 p-2",
        json.dumps({"images": [two], "labels": [2]}): "2",
        f"/* saved */ const d = {json.dumps({'pixels': [two, four], 'labels': [2, 4]})};": "2 4",
        f'{{"two": {two}, "four": {four},}}': "two four",
    }
    for text, expected_labels in labels_by_text.items():
        (work_directory / "p").write_text(text)
        patterns = hopcli.read("p")
        assert patterns.labels == expected_labels.split(), text
        assert patterns.bitmaps.tolist() == [two, four][: len(patterns)]


@pytest.mark.parametrize(
    "last_state",
    [
        [[1, -1], [-1, 1]],
        [[1, -1], [0, 1]],
        [[1, 0], [0, 1]],
        [[255, 0], [0, 255]],
        [[1, -1], [None, 1]],
        [[1, -1], [257, 1]],
        [[1, -1], [1]],
        [[1, -1, 1], [1, 1, 1]],
    ],
    ids=str,
)
def test_batched_json_records_match_records_read_singly(work_directory, monkeypatch, last_state):
    states = [*make_random_states(0, 5, 2, 2).tolist(), last_state]
    records = [{"label": index, "state": state} for index, state in enumerate(states)]
    (work_directory / "p.json").write_text(json.dumps(records))

    def read_with_threshold(min_batch_pixels):
        monkeypatch.setattr(nested, "MIN_BATCH_PIXELS", min_batch_pixels)
        try:
            patterns = hopcli.read("p.json")
        except hopcli.HopcliError as error:
            return str(error)
        return patterns.labels, patterns.bitmaps.tolist()

    assert read_with_threshold(0) == read_with_threshold(10**9)


def test_matlab_patterns_are_stacked_on_last_axis(work_directory):
    savemat("set.mat", {"digits": np.moveaxis(BITMAPS, 0, 2), "count": 3, "note": "text"})
    assert hopcli.read("set.mat").bitmaps.tolist() == BITMAPS.tolist()


def test_scipy_workspace_is_read_without_its_scalars_and_strings(work_directory, digits):
    tall_digits = np.pad(digits[:3], ((0, 0), (1, 1), (0, 0)), constant_values=-1)
    savemat("w.mat", {"digits": tall_digits, "energy": -3.5, "summary": "fine"})
    assert hopcli.read("w.mat").bitmaps.tolist() == tall_digits.tolist()


@pytest.mark.parametrize("pattern_count", [2, 4, 10])
@pytest.mark.parametrize("set_name", ["digits", "seven-segment", "letters"])
def test_square_matlab_bitmaps_are_upright_in_either_axis_order(
    work_directory, set_name, pattern_count
):
    bitmaps = hopcli.read(f"builtin:{set_name}").bitmaps[-pattern_count:]
    for stack in (np.moveaxis(bitmaps, 0, 2), bitmaps):
        savemat("w.mat", {"glyphs": stack})
        assert hopcli.read("w.mat").bitmaps.tolist() == bitmaps.tolist()


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("margin", [0, 2])
@pytest.mark.parametrize("count", [1, 3, 10, 100])
def test_flat_matlab_rows_are_upright_in_either_order(work_directory, digits, order, margin, count):
    padding = ((0, 0), (margin, margin), (0, 0))
    bitmaps = np.pad(digits[np.arange(count) % 10], padding, constant_values=-1)
    labels = {"y": np.arange(count)} if count > 1 else {}
    savemat("x.mat", {"X": bitmaps.reshape(count, -1, order=order)} | labels)
    shape = bitmaps.shape[1:] if margin else None
    assert hopcli.read("x.mat", shape=shape).bitmaps.tolist() == bitmaps.tolist()


def test_matlab_cells_of_column_vectors_are_upright(work_directory, digits):
    cells = np.empty(3, object)
    cells[:] = [bitmap.reshape(-1, 1, order="F") for bitmap in digits[:3]]
    savemat("x.mat", {"cells": cells})
    assert hopcli.read("x.mat").bitmaps.tolist() == digits[:3].tolist()


def test_matlab_rows_of_unknown_order_are_rejected_with_remedies(run_cli):
    bitmaps = make_random_states(0, 3, 10, 10)
    rows = bitmaps.reshape(3, -1, order="F")
    savemat("x.mat", {"X": rows})
    assert "reshape(X', 10, 10, [])" in run_cli("show x.mat", code=2).stderr
    savemat("x.mat", {"X": rows.T.reshape(10, 10, -1, order="F")})
    row_major_rows = bitmaps.reshape(3, -1)
    savemat("y.mat", {"X": row_major_rows.T.reshape(10, 10, -1, order="F").transpose(1, 0, 2)})
    assert hopcli.read("x.mat", "y.mat").bitmaps.tolist() == bitmaps.tolist() * 2


def test_matlab_version_4_and_sparse_matrix_are_read(work_directory, digits):
    savemat("old.mat", {"three": digits[3].astype(float), "note": "text"}, format="4")
    savemat("sparse.mat", {"three": csc_array((digits[3] > 0).astype(float))})
    assert hopcli.read(work_directory).bitmaps.tolist() == [digits[3].tolist()] * 2


def test_matlab_function_workspace_is_skipped(work_directory, digits, monkeypatch):
    savemat("w.mat", {"three": digits[3]})
    variables = {"three": digits[3], "__function_workspace__": np.ones((1, 100), np.uint8)}
    monkeypatch.setattr("scipy.io.loadmat", lambda *_, **__: variables)
    assert hopcli.read("w.mat").labels == ["three"]


def test_matlab_structs_are_read_without_settings(work_directory, digits):
    dataset = {"images": np.moveaxis(digits[:3], 0, 2), "labels": [7, 8, 9]}
    savemat("a.mat", {"data": dataset, "options": {"size": [10, 10], "rate": 0.1}})
    records = np.array(
        [(digits[index], str(7 + index)) for index in range(3)], [("image", "O"), ("label", "O")]
    )
    savemat("b.mat", {"samples": records})
    patterns = hopcli.read(work_directory)
    assert patterns.labels == list("789789")
    assert patterns.bitmaps.tolist() == digits[:3].tolist() * 2


def test_published_emnist_files_are_upright(work_directory):
    bitmaps = make_random_states(0, 3, 28, 28)
    grayscale = np.where(bitmaps > 0, 228 + np.arange(28), np.arange(28)).astype(np.uint8)
    rows = grayscale.reshape(3, -1, order="F")
    labels = np.array([[4], [5], [6]])
    content = encode_idx(rows.reshape(3, 28, 28))
    (work_directory / "emnist-letters-test-images-idx3-ubyte").write_bytes(content)
    np.savetxt("emnist-letters-test.csv", np.hstack([labels, rows]), "%d", ",")
    split = {"images": rows, "labels": labels, "writers": labels + 100}
    mapping = [[index, 48 + index] for index in range(10)]
    savemat("renamed.mat", {"dataset": {"train": split, "test": split, "mapping": mapping}})
    assert hopcli.read(work_directory).bitmaps.tolist() == bitmaps.tolist() * 4
    assert hopcli.read("renamed.mat").labels == list("456456")


@pytest.mark.parametrize("name", ["emnist-sample.txt", "emnist-digits-test.csv", "emnist.npy"])
def test_written_file_is_not_transposed_by_its_name(run_cli, digits, name):
    run_cli(f"show builtin:digits -o {name}")
    assert hopcli.read(name).bitmaps.tolist() == digits.tolist()


def test_matlab_variable_name_is_label(work_directory, digits):
    savemat("data3.mat", {"three": digits[3].astype(float)})
    patterns = hopcli.read("data3.mat")
    assert patterns.labels == ["three"]
    assert patterns.bitmaps.tolist() == [digits[3].tolist()]


def test_missing_matlab_extra_error_gives_install_command(run_cli, monkeypatch):
    savemat("d.mat", {"d": BITMAPS[0]})
    monkeypatch.setitem(sys.modules, "scipy.io", None)
    assert 'pip install ".[matlab]"' in run_cli("show d.mat", code=2).stderr


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        (encode_oversized_npy_header(), "declares"),
        (encode_zip("images.npy", encode_oversized_npy_header()), "declares"),
        (encode_zip("xl/workbook.xml", "<a/>"), "save a spreadsheet as CSV"),
        (encode_pickled_npy(), "pickled"),
        (b"\0\0\x08\x03" + b"\x7f\xff\xff\xff" * 3, "declares"),
        (gzip.compress(b"1 -1\n" * 99)[:-9], "gzip"),
        (b"P4\n20000 8000\n", "limit"),
        (b"P4\n900000 900000\n", "limit"),
        (b"\x89PNG\r\n\x1a\n\0\0", "image"),
    ],
    ids=range(9),
)
def test_invalid_or_corrupt_file_is_rejected(run_cli, work_directory, content, expected_message):
    (work_directory / "f").write_bytes(content)
    assert expected_message in run_cli("show f", code=2).stderr


def test_size_limit_applies_on_disk_and_after_decompression(run_cli, work_directory, monkeypatch):
    with (work_directory / "sparse.txt").open("wb") as file:
        file.truncate(limits.MAX_FILE_BYTES + 1)
    assert "limit" in run_cli("show sparse.txt", code=2).stderr
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 1_000)
    assert "limit" in run_cli("show -", stdin=gzip.compress(b"1 " * 9_999), code=2).stderr


def test_matrix_rule_rejects_too_many_neurons(run_cli):
    np.save("big.npy", np.ones((1, 70, 70)))
    assert "--rule dense" in run_cli("store big.npy --rule hebb", code=2).stderr
    run_cli("store big.npy")


def test_integer_too_large_for_a_float_is_rejected():
    with pytest.raises(hopcli.HopcliError, match="too large"):
        hopcli.read([[[1, -1], [-1, 10**400]]])


def test_long_run_of_empty_brackets_is_rejected(run_cli):
    run_cli("show -", stdin="int d[2][2] = {{1, 1}, {-" + "[]" * 100_000, code=2)
