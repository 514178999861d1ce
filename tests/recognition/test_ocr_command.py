"""The `hopcli ocr` command, and how other commands refer to it."""

import csv

import pytest
from images import SUDOKU, render_grid, render_seven_segment, render_text
from PIL import Image

import hopcli


def test_grid_is_rendered_as_a_table(run_cli):
    render_grid().save("s.png")
    assert "│ 5 3 . │ . 7 . │ . . . │" in run_cli("ocr s.png --grid 9x9").stdout
    assert "| 5 3 . |" in run_cli("ocr s.png --grid 9x9", charset="ascii").stdout
    assert run_cli("ocr s.png --grid 9x9 -q").stdout == SUDOKU + "\n"


def test_corrupt_file_is_reported_and_the_other_images_are_read(run_cli, run_json, work_directory):
    input_directory = work_directory / "in"
    input_directory.mkdir()
    render_text("-12.5").save("in/a.png")
    render_text("none").save("in/c.jpg")
    (input_directory / "b.png").write_bytes((input_directory / "a.png").read_bytes()[:99])
    (input_directory / "truth.csv").write_text("file,text\n")

    result = run_cli("ocr in -q --csv out.csv --figure out.png", code=2)
    assert result.stdout == "-12.5\n?\n?\n"
    assert result.stderr.count("Error") == 1
    assert "in/b.png" in result.stderr
    with (work_directory / "out.csv").open() as file:
        rows = [(row["source"], row["text"], row["doubt"]) for row in csv.DictReader(file)]
    assert rows == [("in/a.png", "-12.5", ""), ("in/c.jpg", "", "no-match")]
    assert len(Image.open("out.png").getcolors(9999)) > 2

    result = run_cli("ocr in --csv out.csv --figure out.png", code=2)
    assert "2 images: 1 read, 1 no-match" in result.stdout
    assert run_json("ocr in/a.png in/c.jpg")["results"] == hopcli.ocr("in/a.png", "in/c.jpg")


def test_expect_fails_for_a_different_or_ambiguous_text(run_cli, work_directory):
    render_text("12.5").save("a.png")
    run_cli("ocr - --expect 12.5", stdin=(work_directory / "a.png").read_bytes())
    assert "expected 125, got 12.5" in run_cli("ocr a.png --expect 125", code=1).stderr
    assert run_cli("ocr a.png -q --min-confidence 1 --expect 12.5", code=1).stdout == "12.5?\n"


def test_quiet_prints_one_line_per_image_for_several_images(run_cli):
    render_text("12\n34").save("a.png")
    render_text("56").save("b.png")
    assert run_cli("ocr a.png b.png -q").stdout.replace("?", "") == "12\\n34\n56\n"


def test_wrong_model_kind_error_names_the_right_command(run_cli):
    render_text("1").save("a.png")
    assert "hopcli ocr" in run_cli("recall a.png -m builtin:numbers", code=2).stderr
    assert "hopcli ocr" in run_cli("inspect -m builtin:numbers", code=2).stderr
    assert "--truth" in run_cli("ocr a.png -m builtin:reader", code=2).stderr


@pytest.mark.parametrize("text", ["A", "K", "e", "P", "U", "Total"])
def test_recall_accepts_no_digit_for_letters(text):
    assert hopcli.recall(render_text(text, font_size=90)).doubts[0]


@pytest.mark.parametrize(
    "image",
    [
        *map(render_seven_segment, ["13", "16", "41", "91"]),
        render_text("10"),
        render_text("4.7", (600, 400)),
    ],
)
def test_recall_suggests_ocr_for_several_digits(run_cli, image):
    image.save("a.png")
    result = run_cli("recall a.png -q")
    assert result.stdout == "?\n"
    assert "hopcli ocr" in result.stderr
