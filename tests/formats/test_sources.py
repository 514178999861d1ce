"""Find the files in directories, infer their labels, and report unreadable ones."""

from pathlib import Path

import pytest
from helpers import format_grid, make_random_states

import hopcli
from hopcli.formats.sources import report_errors

GRID_TEXT = format_grid(make_random_states(2, 7, 5))


def write_files(*names, text=GRID_TEXT):
    for name in names:
        Path(name).parent.mkdir(exist_ok=True, parents=True)
        Path(name).write_text(text)


def test_directory_is_read_in_natural_order_without_metadata_files(work_directory):
    write_files("10.TXT", "2.txt", "sub/b.txt", "sub/a.txt")
    write_files(".hidden", "README.md", "Thumbs.db", "__MACOSX/x", text="not a pattern")
    assert hopcli.read(work_directory).labels == ["2", "10", "sub", "sub"]


def test_directory_is_read_without_backups(work_directory):
    write_files("1.txt", "1.bak", "1.txt.orig", "1.txt.save", "1.txt.save.1", "#1.txt#")
    assert hopcli.read(work_directory).labels == ["1"]


def test_directory_with_symlink_cycle_is_rejected(work_directory):
    (work_directory / "loop").symlink_to(work_directory)
    with pytest.raises(hopcli.HopcliError, match="link"):
        hopcli.read(work_directory)


def test_font_directories_are_not_classes(work_directory):
    write_files("a/0.txt", "a/1.txt", "b/0.txt", "b/1.txt")
    assert hopcli.read("a", "b").labels == list("0101")


@pytest.mark.parametrize(
    ("directories", "stems", "are_classes"),
    [
        ("seven three", "1 2", True),
        ("seven three", "0 1", True),
        ("cat dog", "1 2 3", True),
        ("cat dog", "0 1 2 3 4 5 6 7 8 9 10", True),
        ("cat dog", "01 02", True),
        ("T U", "0 1", True),
        ("arial times", "0 1 2 3 4 5 6 7 8 9", False),
        ("arial times", "1 2 3 4 5 6 7 8 9", False),
        ("arial times", "2 4 7", False),
        ("arial times", "T U", False),
        ("test train", "1 2", False),
    ],
)
def test_directories_of_numbered_samples_are_classes(
    work_directory, directories, stems, are_classes
):
    pairs = [(directory, stem) for directory in directories.split() for stem in stems.split()]
    write_files(*(f"cls/{directory}/{stem}.txt" for directory, stem in pairs))
    labels = hopcli.read(*sorted(Path("cls").iterdir())).labels
    assert labels == [directory if are_classes else stem for directory, stem in pairs]


def test_files_given_individually_keep_their_stems(work_directory):
    names = ["arial/1.txt", "arial/2.txt", "times/1.txt", "times/2.txt"]
    write_files(*names)
    assert hopcli.read(*names).labels == list("1212")


def test_shared_stem_prefix_is_not_class_and_documentation_is_skipped(work_directory):
    write_files("font/digit_0.txt", "font/digit_1.txt")
    for name in ("README.txt", "LICENSE", "LICENSE-MIT", "readme_first.txt"):
        write_files(f"font/{name}", text="Free for any use.")
    assert hopcli.read("font").labels == ["digit_0", "digit_1"]


def test_class_directory_overrides_class_in_stem(work_directory):
    write_files("set/7/scan_1.txt", "set/4/3_0.txt")
    assert hopcli.read("set").labels == ["4", "7"]


def test_class_directory_overrides_writer_and_sample_numbers(work_directory):
    write_files("seven/1_1.txt", "seven/2_1.txt", "two/1_1.txt", "two/2_1.txt")
    assert hopcli.read(work_directory).labels == ["seven", "seven", "two", "two"]


def test_numbered_npy_copies_keep_their_labels(run_cli, run_json):
    run_cli("corrupt builtin:digits --count 2 --seed 1 -o out/ --format npy")
    assert run_json("evaluate out")["correct"] == 20


@pytest.mark.parametrize(("title", "expects_hint"), [("%", True), ("# label:", False)])
def test_store_explains_label_lines_if_patterns_are_unlabeled(run_cli, digits, title, expects_hint):
    text = "\n\n".join(f"{title} {digit}\n{format_grid(digits[digit])}" for digit in (0, 1))
    write_files("two.txt", text=text)
    assert ("# label: 7" in run_cli("store two.txt --rule hebb").stdout) == expects_hint


def test_report_errors_passes_hopcli_error_to_handler():
    error = hopcli.HopcliError("unreadable")
    reported_errors = []
    with report_errors(reported_errors.append):
        raise error
    assert reported_errors == [error]


def test_report_errors_reraises_without_handler():
    with pytest.raises(hopcli.HopcliError, match="unreadable"), report_errors(None):
        raise hopcli.HopcliError("unreadable")


def test_report_errors_does_not_catch_other_exceptions():
    reported_errors = []
    with pytest.raises(ValueError, match="a bug"), report_errors(reported_errors.append):
        raise ValueError("a bug")
    assert reported_errors == []
