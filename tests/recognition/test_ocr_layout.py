"""`hopcli.ocr` finds text lines on a page, among tables, ruled lines and clutter."""

import numpy as np
import pytest
from images import render_text, simulate_camera
from ocr_helpers import run_ocr
from PIL import ImageDraw

import hopcli
from hopcli.training.lines import clutter
from hopcli.training.lines.rng import LineRng


@pytest.mark.parametrize("angle", [-11, 6])
def test_rotated_page_is_deskewed(angle):
    text = "Milk  2.49   1,204.00\nTea  13.10   77.25\n15.59   908"
    image = simulate_camera(render_text(text, (900, 600), position=(200, 200)), angle)
    assert run_ocr(image).text == "2.49 1,204.00\n13.10 77.25\n15.59 908"


@pytest.mark.parametrize(
    ("row_count", "column_count", "pitch"), [(3, 3, 150), (5, 3, 110), (12, 4, 250)]
)
def test_table_without_ruled_lines_is_read_row_by_row(row_count, column_count, pitch):
    cells = np.random.default_rng(0).integers(10, 999, (row_count, column_count)).astype(str)
    image = render_text("", (pitch * column_count + 40, 48 * row_count + 30))
    for (row, column), text in np.ndenumerate(cells):
        image.paste(render_text(text, font_size=30), (20 + pitch * column, 10 + 48 * row))
    assert run_ocr(image).text == "\n".join(map(" ".join, cells))


def test_small_numbers_beside_a_large_number_are_read():
    image = render_text("42", (900, 400), 300)
    image.paste(render_text("1234\n\n567", font_size=24), (650, 120))
    assert run_ocr(image).text == "42 1234 567"


def test_number_in_a_tight_box_is_read():
    image = render_text("7.25", (700, 500), 20, (300, 235))
    ImageDraw.Draw(image).rectangle((268, 195, 378, 305), outline="black", width=2)
    assert run_ocr(image).text == "7.25"


@pytest.mark.parametrize("pitch", [200, 105])
def test_numbers_that_touch_the_ruled_lines_of_a_table_are_read(pitch):
    cells = np.random.default_rng(1).integers(10, 999, (8, 3)).astype(str)
    image = render_text("", (3 * pitch + 100, 560))
    draw = ImageDraw.Draw(image)
    for (row, column), text in np.ndenumerate(cells):
        image.paste(render_text(text), (42 + pitch * column, 40 + 60 * row))
    for row, column in np.ndindex(cells.shape):
        left = 40 + pitch * column
        top = 23 + 60 * row
        draw.rectangle((left, top, left + pitch, top + 61), outline="gray", width=2)
    assert run_ocr(image).text == "\n".join(map(" ".join, cells))


@pytest.mark.parametrize("text", ["1", "141", "7.1"])
def test_long_stroke_is_not_removed_as_a_ruled_line(text):
    assert run_ocr(render_text(text, (1100, 900), 540, (100, 100))).text == text


def test_weak_matches_in_clutter_are_not_accepted():
    """When subdivided far enough, 18 of these scenes contain a shape that resembles a digit."""
    scenes = [255 * clutter.generate_scene((240, 360), LineRng(10**7 + seed)) for seed in range(20)]
    records = hopcli.ocr(scenes)
    assert sum(bool(record.text) for record in records) <= 13
    assert all(record.doubt for record in records)


def test_texture_is_not_searched_for_numbers():
    assert run_ocr(np.random.default_rng(0).integers(0, 256, (1500, 1500), np.uint8)).text is None


def test_ruled_lines_boxes_and_specks_are_ignored():
    image = render_text("18.75\n\n204", (900, 700), position=(300, 200))
    draw = ImageDraw.Draw(image)
    draw.rectangle((270, 185, 440, 360), outline="black", width=2)
    for y in range(100, 700, 146):
        draw.line((0, y, 900, y + 4), "gray", 2)
    for x, y in np.random.default_rng(0).integers(0, 700, (30, 2)).tolist():
        draw.ellipse((x + 460, y, x + 462, y + 2), "black")
    assert run_ocr(image).text == "18.75\n204"


def test_text_line_cut_by_the_image_border_is_omitted():
    assert run_ocr(render_text("8080\n\n415\n\n6", (600, 150), position=(200, -26))).text == "415"


@pytest.mark.parametrize("gap", [0, 42])
def test_small_number_under_a_large_one_is_not_dropped_as_a_caption(gap):
    image = render_text("120", (200, 130 + gap), 90 + gap // 4, (14, -8))
    image.paste(render_text("45", font_size=22), (60, 88 + gap))
    assert run_ocr(image).text == "120\n45"
