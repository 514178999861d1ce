"""`hopcli.ocr` with `grid`."""

import numpy as np
import pytest
from images import SUDOKU, render_grid, simulate_camera
from ocr_helpers import run_ocr
from PIL import Image

import hopcli


@pytest.mark.parametrize(("angle", "keystone"), [(0, 0), (-25, 0.1), (8, 0.3)])
def test_sudoku_is_located_and_rectified(angle, keystone):
    record = run_ocr(simulate_camera(render_grid(margin=130), angle, keystone), grid="9x9")
    assert (record.text, len(record.characters)) == (SUDOKU, 81)


def test_rectangular_inverted_small_and_empty_grids_are_read():
    assert run_ocr(render_grid("1.0.7.2..9..", 3), grid=(3, 4)).text == "1.0.7.2..9.."
    assert run_ocr(render_grid(foreground="white", background="navy"), grid=(9, 9)).text == SUDOKU
    assert run_ocr(render_grid(cell_size=24, margin=0), grid=(9, 9)).text == SUDOKU
    assert run_ocr(render_grid("." * 16, 4), grid=(4, 4)).text == "." * 16


def test_larger_of_two_grids_is_read():
    image = Image.new("RGB", (1000, 1100), "white")
    image.paste(render_grid(margin=10), (10, 10))
    image.paste(render_grid("123456789" * 9, cell_size=40, margin=10), (400, 600))
    assert run_ocr(image, grid=(9, 9)).text == SUDOKU


def test_show_through_from_the_reverse_side_is_ignored():
    reverse = render_grid("8" * 81, foreground="#ededed").transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    image = np.minimum(np.asarray(render_grid()), np.asarray(reverse))
    assert run_ocr(image, grid=(9, 9)).text == SUDOKU


@pytest.mark.parametrize(("grid", "message"), [("4x4", "more than 4x4"), ("10x9", "no ruled grid")])
def test_grid_of_another_shape_raises_an_error(grid, message):
    with pytest.raises(hopcli.HopcliError, match=message):
        run_ocr(render_grid(), grid=grid)
