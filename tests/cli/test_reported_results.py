"""Figures, counts, `-q` lines and CSV cells correspond to the inputs that they describe."""

from pathlib import Path

import pytest

import hopcli
from hopcli.cli.render import figures
from hopcli.core.text import escape_formula, restore_formula


@pytest.fixture
def drawn_tiles(monkeypatch):
    """Return a list that receives the rows of tiles of each figure that is drawn."""
    rows = []
    draw_tiles = figures._draw_tiles

    def record_and_draw_tiles(tile_rows):
        rows.extend(tile_rows)
        return draw_tiles(tile_rows)

    monkeypatch.setattr(figures, "_draw_tiles", record_and_draw_tiles)
    return rows


def test_figure_template_is_the_pattern_of_the_input_label(run_cli, digits, drawn_tiles):
    run_cli("store builtin:digits --rule hebb -o m.npz")
    run_cli("corrupt builtin:digits --seed 1 -o probes.txt")
    run_cli("recall probes.txt -m m.npz --figure f.png")
    for digit, (caption, bitmap) in enumerate(drawn_tiles[0]):
        assert caption == f"template {digit}"
        assert (bitmap == digits[digit]).all()


def test_figure_has_no_template_for_an_unlabeled_input(run_cli, drawn_tiles):
    run_cli("show builtin:digits/3 -o unlabeled.npy")
    run_cli("recall unlabeled.npy --figure f.png")
    assert [caption for caption, _ in drawn_tiles.pop()] == ["input", "recalled 3"]
    run_cli("recall unlabeled.npy builtin:digits/5 --figure f.png")
    assert [row[0] and row[0][0] for row in drawn_tiles] == [None, "template 5"]


def test_demo_counts_exact_recalls(run_cli, run_json, digits):
    command_line = "demo --noise 0.35 --seed 1"
    results = run_json(command_line)["results"]
    exact_count = sum(
        result["state"] == digit.tolist() for result, digit in zip(results, digits, strict=True)
    )
    assert f"{exact_count} of 10 digits" in run_cli(command_line).stdout


@pytest.mark.parametrize(
    ("inputs", "expected_lines"),
    [
        ("3.txt bad.txt 3.txt pair.txt missing.txt", "3 ? 3 0 1 ?"),
        ("bad.txt pair.txt pair.txt", "? 0 1 0 1"),
        ("bad.txt missing.txt", "? ?"),
    ],
)
def test_quiet_recall_prints_a_line_for_a_bad_file(run_cli, inputs, expected_lines):
    run_cli("show builtin:digits/3 -o 3.txt")
    run_cli("show builtin:digits --select 1-2 -o pair.txt")
    Path("bad.txt").touch()
    assert run_cli(f"recall -q {inputs}", code=2).stdout.splitlines() == expected_lines.split()


def test_quiet_ocr_prints_a_line_for_a_bad_file(run_cli):
    run_cli("show builtin:digits/3 -o 3.png")
    expected_line = run_cli("ocr -q 3.png").stdout
    assert run_cli("ocr -q missing.png 3.png", code=2).stdout == f"?\n{expected_line}"


@pytest.mark.parametrize("text", ["-42", "+7", "-12.5", "-.5", "-1,250.00", "-1e-05"])
def test_number_is_not_escaped_but_reads_back_if_it_was(text):
    assert escape_formula(text) == text
    assert restore_formula(f"'{text}") == text


@pytest.mark.parametrize("text", ["-", "-1+2", "-A1", "=42", "@1", " -1", "'-42", "-4 2"])
def test_formula_is_escaped_reversibly(text):
    assert escape_formula(text) == f"'{text}"
    assert restore_formula(escape_formula(text)) == text


def test_negative_label_round_trips_through_csv(run_cli):
    Path("p.txt").write_text("# label: -42\n1 -1\n-1 1\n")
    run_cli("show p.txt -o p.csv")
    assert "'" not in Path("p.csv").read_text()
    assert hopcli.read("p.csv").labels == ["-42"]
