"""`hopcli.ocr`: the text that it reads, its inputs and its options."""

import csv
import tracemalloc

import numpy as np
import pytest
from helpers import FIXTURES, ROOT
from images import render_seven_segment, render_text, simulate_camera
from ocr_helpers import run_ocr
from PIL import Image, ImageDraw, ImageFilter

import hopcli
from hopcli.engine.networks.dense import DenseNetwork

EXIF_ORIENTATION_TAG = 0x112

with (FIXTURES / "numbers" / "truth.csv").open(newline="") as file:
    FIXTURE_TEXTS = {row["file"]: row["text"] for row in csv.DictReader(file)}


@pytest.mark.parametrize("name", FIXTURE_TEXTS)
def test_images_that_other_ocr_engines_misread_are_read_correctly(name):
    record = run_ocr(FIXTURES / "numbers" / name)
    assert (record.text, record.doubt) == (FIXTURE_TEXTS[name], None)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("7", "7"),
        ("-0.02", "-0.02"),
        ("7,838.80", "7,838.80"),
        ("Total: $12.50", "12.50"),
        ("-$45.00", "-45.00"),
        ("37.5 kg", "37.5"),
        ("No.45", "45"),
        ("It costs 19.", "19"),
        ("12:30", "12 30"),
        ("4111 1111 1111 1111", "4111 1111 1111 1111"),
        ("Milk      2.49\nBread    13.10\nTOTAL\n15.59", "2.49\n13.10\n15.59"),
        ("111\n111", "111\n111"),
        ("5                    6", "5 6"),
        ("TOTAL SOLD", None),
        ("K", None),
        (" ", None),
    ],
)
def test_numbers_are_read_and_words_are_omitted(text, expected):
    assert run_ocr(render_text(text)).text == expected
    assert (
        run_ocr(simulate_camera(render_text(text, (1300, 900), position=(500, 320)))).text
        == expected
    )


@pytest.mark.parametrize(
    ("foreground", "background"),
    [
        ("red", "black"),
        ("blue", "black"),
        ("white", "red"),
        ("#a0a0a0", "#00ff20"),
        ("red", "#008200"),
    ],
)
@pytest.mark.parametrize("text", ["1.11", "-70.4", "2689"])
def test_seven_segment_display_is_read_in_any_color(text, foreground, background):
    assert run_ocr(render_seven_segment(text, foreground, background)).text == text


def test_blurred_digit_beside_a_sharp_border_is_read():
    image = render_text("5", (96, 96), 60, (30, 10), "#b8b8b8").filter(ImageFilter.GaussianBlur(3))
    ImageDraw.Draw(image).rectangle((0, 88, 96, 96), "black")
    assert run_ocr(image).text == "5"


def test_text_comes_from_the_dense_network(monkeypatch):
    """If the dynamics map every digit to the stored 7, every digit is read as 7."""
    original_respond = DenseNetwork.compute_next_states

    def replace_digits_with_seven(network, states, ties):
        labels = network.patterns.labels
        responses = original_respond(network, states, ties)
        is_digit = [labels[index].isdigit() for index in network.patterns.find_indices(responses)]
        responses[is_digit] = network.patterns.states[labels.index("7")]
        return responses

    monkeypatch.setattr(DenseNetwork, "compute_next_states", replace_digits_with_seven)
    record = run_ocr(render_text("40.2"))
    assert (record.text, record.doubt) == ("77.7", "ambiguous")


@pytest.mark.parametrize(("orientation", "angle"), [(1, 0), (3, 180), (6, 90), (8, 270)])
def test_boxes_and_crop_use_upright_image_coordinates(work_directory, orientation, angle):
    image = render_text("408                    9.5", (3000, 2000), 120, (1500, 1200))
    exif = Image.Exif()
    exif[EXIF_ORIENTATION_TAG] = orientation
    image.rotate(angle, expand=True).save("a.jpg", exif=exif)
    first_number_points = np.argwhere(np.asarray(image.convert("L"))[:, :1900] < 128)[:, ::-1]
    expected_box = [*first_number_points.min(axis=0), *first_number_points.max(axis=0)]
    for options, text in (({}, "408 9.5"), ({"crop": (1400, 1100, 1900, 9999)}, "408")):
        record = run_ocr("a.jpg", **options)
        assert record.text == text
        assert np.allclose(record.numbers[0].box, expected_box, atol=9)
        assert "".join(character.text for character in record.characters) == text.replace(" ", "")
        assert np.diff([character.box[0] for character in record.characters]).min() > 0


def test_digits_option_selects_a_number_or_forces_its_length():
    assert run_ocr(render_text("Room 12\n004518\n7.5"), digits=6).text == "004518"
    assert run_ocr(render_text("120   45"), digits=5).text == "12045"
    assert run_ocr(render_text("4518"), digits=3).doubt
    assert run_ocr(render_text("WORD"), digits=4).text is None


def test_every_image_representation_gives_the_same_text():
    image = render_text("3.14")
    grayscale = np.asarray(image.convert("L"))
    transparent = Image.fromarray(np.dstack([np.zeros_like(grayscale), 255 - grayscale]))
    inputs = [
        image,
        np.asarray(image),
        grayscale / 255,
        grayscale < 128,
        grayscale.astype(np.uint16) * 257,
        transparent,
        grayscale.tolist(),
        image.convert("P"),
        image.convert("CMYK"),
    ]
    assert [record.text for record in hopcli.ocr(*inputs)] == ["3.14"] * len(inputs)
    assert len(hopcli.ocr([image, grayscale])) == 2


@pytest.mark.parametrize("size", [(1, 1), (1, 300), (5000, 2), (7, 7), (40, 900)])
def test_noise_of_any_size_gives_no_accepted_number(size):
    assert run_ocr(np.random.default_rng(0).integers(0, 256, size[::-1], np.uint8)).doubt


@pytest.mark.parametrize(
    "options",
    [
        {"digits": 0},
        {"crop": (5, 5, 2, 9)},
        {"crop": (900, 0, 999, 9)},
        {"grid": (99, 2)},
        {"grid": "9x9", "digits": 2},
        {"model": "builtin:digits"},
        {"color": 1},
    ],
    ids=str,
)
def test_invalid_option_raises_an_error_with_a_hint(options):
    with pytest.raises(hopcli.HopcliError, match=";"):
        run_ocr(render_text("1"), **options)


def test_model_is_small_and_peak_memory_does_not_grow_with_image_count(work_directory):
    assert (ROOT / "hopcli/models/numbers.npz").stat().st_size <= 1_500_000
    render_text("5", (900, 700), 200, (400, 100)).save("five.png")
    peak_bytes = []
    for image_count in (2, 2, 20):  # the first run fills the caches
        tracemalloc.start()
        texts = [record.text for record in hopcli.ocr(["five.png"] * image_count)]
        peak_bytes.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert texts == ["5"] * image_count
    assert peak_bytes[2] < peak_bytes[1] + 2e6
