"""Written patterns read back identically, and a failed write loses no data."""

import csv
import errno
import json
import os
import stat

import numpy as np
import pytest
from helpers import make_random_states
from hypothesis import given, settings
from hypothesis import strategies as st

import hopcli
from hopcli.core.patterns import Patterns
from hopcli.formats import atomic
from hopcli.formats.writers import WRITERS

# Labels that are special to a spreadsheet, a file system, a terminal or the text reader.
SPECIAL_LABELS = [
    "=1+1",
    "../up",
    "[red]x[/red]",
    "\x1b[31m",
    ":smile:",
    "a,b;c",
    '"q"',
    "七",
    "-1",
    "'=x",
    "README",
    "# 1",
    "[1, 1]",
]
LABEL_STRATEGY = st.sampled_from(SPECIAL_LABELS) | st.text(
    st.characters(categories="LNPS"), min_size=1, max_size=6
)


@pytest.fixture(scope="module")
def module_directory(tmp_path_factory):
    """A temporary directory for Hypothesis tests, which cannot use function-scoped fixtures."""
    return tmp_path_factory.mktemp("written")


@pytest.mark.parametrize("suffix", WRITERS)
@settings(max_examples=150)
@given(
    st.lists(LABEL_STRATEGY, min_size=1, max_size=12),
    st.integers(1, 40),
    st.integers(1, 12),
    st.sampled_from([0, 0.5, 0.5, 1]),
    st.booleans(),
)
def test_patterns_round_trip(
    module_directory, suffix, labels, row_count, column_count, foreground_fraction, is_transposed
):
    shape = (column_count, row_count) if is_transposed else (row_count, column_count)
    draws = np.random.default_rng(row_count).random((len(labels), *shape))
    bitmaps = np.where(draws < foreground_fraction, 1, -1).astype(np.int8)
    path = module_directory / f"p{suffix}"
    path.write_bytes(WRITERS[suffix](Patterns(bitmaps, labels)))
    expected_labels = labels
    if suffix == ".csv":
        expected_labels = [label.replace("\x1b", "\\x1b") for label in labels]
    for shape_hint in (None, shape):
        patterns = hopcli.read(path, shape=shape_hint)
        assert patterns.bitmaps.tolist() == bitmaps.tolist()
        if suffix != ".npy":
            assert patterns.labels == expected_labels


@pytest.mark.parametrize("suffix", [".csv", ".mat"])
def test_column_vectors_with_labels_like_code_round_trip(work_directory, suffix):
    path = work_directory / f"p{suffix}"
    path.write_bytes(WRITERS[suffix](Patterns(-np.ones((2, 3, 1), np.int8), ["# 1", "["])))
    patterns = hopcli.read(path)
    assert (patterns.shape, patterns.labels) == ((3, 1), ["# 1", "["])


def test_single_pixel_text_patterns_round_trip(work_directory):
    bitmaps = np.ones((2, 1, 1), np.int8)
    (work_directory / "p.txt").write_bytes(WRITERS[".txt"](Patterns(bitmaps, ["a", "b"])))
    assert hopcli.read("p.txt").bitmaps.tolist() == bitmaps.tolist()


@pytest.mark.parametrize("suffix", sorted(set(WRITERS) - {".pbm"}))
@pytest.mark.parametrize("values", [(-1, 0, 1), (0, 1), (-1, 0), (0,)], ids=str)
def test_unknown_pixels_round_trip(work_directory, suffix, values):
    probes = np.random.default_rng(0).choice(np.array(values, np.int8), (3, 6, 5))
    (work_directory / f"p{suffix}").write_bytes(WRITERS[suffix](Patterns(probes, list("abc"))))
    assert hopcli.read(f"p{suffix}").bitmaps.tolist() == probes.tolist()


@pytest.mark.parametrize("suffix", sorted(set(WRITERS) - {".pbm"}))
def test_probe_without_background_round_trips_among_others(work_directory, suffix):
    probes = np.array([[[1, 0], [0, 1]], [[1, -1], [0, 1]]], np.int8)
    (work_directory / f"p{suffix}").write_bytes(WRITERS[suffix](Patterns(probes, list("ab"))))
    assert hopcli.read(f"p{suffix}").bitmaps.tolist() == probes.tolist()


def test_special_labels_and_file_names_are_not_interpreted(run_cli, work_directory):
    name = "[b]in.json"
    bitmaps = make_random_states(0, len(SPECIAL_LABELS), 8, 8).tolist()
    (work_directory / name).write_text(json.dumps(dict(zip(SPECIAL_LABELS, bitmaps, strict=True))))
    commands = [
        f"store {name} --rule dense -o m.npz",
        f"recall {name} -m m.npz --csv r.csv -o out/ --figure f.png",
        f"recall {name} -m m.npz -q",
        f"corrupt {name}",
    ]
    output = "".join(run_cli(command).stdout for command in commands)
    assert "\x1b" not in output
    assert all(text in output for text in ("[red]x[/red]", ":smile:", name, "\\x1b[31m"))
    with (work_directory / "r.csv").open() as file:
        assert not any(row["label"].startswith("=") for row in csv.DictReader(file))
    file_names = {path.name for path in work_directory.iterdir()}
    assert file_names == {name, "m.npz", "r.csv", "out", "f.png"}
    assert sorted(hopcli.read("out").labels) == sorted(SPECIAL_LABELS)


def test_output_directory_gets_one_file_per_pattern(run_cli, work_directory):
    run_cli("corrupt builtin:digits --select 4,8 --count 2 --seed 1 -o outer/inner/ --format png")
    file_names = {path.name for path in (work_directory / "outer/inner").iterdir()}
    assert file_names == {"3.png", "3-2.png", "7.png", "7-2.png"}
    assert hopcli.read("outer/inner").labels == ["3", "3", "7", "7"]


@pytest.mark.parametrize(
    "command",
    [
        "corrupt in/3.txt -o in/3.txt",
        "corrupt in/3.txt -o link.txt",
        "corrupt in -o in/",
        "recall in --csv in/3.txt",
        "recall in -m m.npz --csv m.npz",
        "recall in --csv m.npz",
        "sweep in --csv in/3.txt",
        "store in -o in/3.txt",
        "store builtin:digits -o in/3.txt",
        "store in bad.txt -o m.npz",
        "store in -o bad.txt/m.npz",
    ],
)
def test_rejected_command_leaves_files_unchanged(run_cli, work_directory, command):
    def read_all_files():
        return {path: path.read_bytes() for path in work_directory.rglob("*.*")}

    run_cli("show builtin:digits -o in/")
    run_cli("store in --rule hebb -o m.npz")
    (work_directory / "link.txt").symlink_to("in/3.txt")
    (work_directory / "bad.txt").write_text("1 1\n1\n")
    original_files = read_all_files()
    run_cli(command, code=2)
    assert read_all_files() == original_files


@pytest.mark.parametrize(
    ("failure", "exit_code"),
    [(OSError(errno.ENOSPC, "No space left on device"), 2), (KeyboardInterrupt(), 130)],
)
def test_failed_write_leaves_previous_file_intact(
    run_cli, work_directory, monkeypatch, failure, exit_code
):
    def raise_failure(_descriptor):
        raise failure

    run_cli("store builtin:digits --rule hebb -o m.npz")
    original_content = (work_directory / "m.npz").read_bytes()
    monkeypatch.setattr(os, "fsync", raise_failure)
    run_cli("store builtin:letters --rule hebb -o m.npz", code=exit_code)
    assert [path.read_bytes() for path in work_directory.iterdir()] == [original_content]


# A new file is never executable, so 0o750 differs from the default under any umask.
@pytest.mark.parametrize("mode", [0o600, 0o750], ids=oct)
def test_atomic_write_preserves_file_mode(tmp_path, mode):
    path = tmp_path / "p.txt"
    path.write_bytes(b"old")
    path.chmod(mode)
    atomic.write_bytes(path, b"new")
    assert path.read_bytes() == b"new"
    assert stat.S_IMODE(path.stat().st_mode) == mode


def test_closed_pipe_prints_no_error(run_shell):
    for command in (
        "corrupt builtin:digits --count 3000 --seed 1",
        "energy builtin:letters/{A..Z}{,,,,,} --trajectory -m builtin:digits",
    ):
        result = run_shell(f"hopcli {command} | head -c 1")
        assert result.returncode in (0, 141)  # 141 is 128 + SIGPIPE
        assert not result.stderr
