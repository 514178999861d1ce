"""Read patterns from images: formats, pixel grids, polarity and line drawings."""

import gzip
import io
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import make_random_states
from images import render_text
from PIL import Image, ImageDraw, ImageFilter
from PIL.PngImagePlugin import PngInfo

import hopcli
from hopcli.formats import images as image_decoder
from hopcli.formats.ocr_images import find_images, read_ocr_image

BITMAP = make_random_states(2, 7, 5)
EXIF_ORIENTATION_TAG = 0x112
# The transform that each EXIF orientation undoes.
INVERSE_TRANSFORMS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}


def upscale_pixels(pixels, scale):
    return pixels.repeat(scale, 0).repeat(scale, 1)


def render_bitmap(bitmap, scale=1, foreground=0, background=255):
    pixels = np.where(bitmap > 0, foreground, background).astype(np.uint8)
    return Image.fromarray(upscale_pixels(pixels, scale))


def draw_polyline(points, size=(200, 200), width=14):
    image = Image.new("L", size, 255)
    ImageDraw.Draw(image).line(points, 0, width)
    return image


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGB", "RGBA", "I;16"])
def test_png_of_any_mode_is_read_and_resampled(work_directory, digits, mode):
    image = render_bitmap(digits[5], 6)
    if mode == "I;16":
        image = Image.fromarray(np.asarray(image) * np.uint16(257))
    else:
        image = image.convert(mode)
    image.save("p.png")
    assert hopcli.read("p.png").bitmaps.tolist() == [digits[5].tolist()]
    assert hopcli.read("p.png", shape=(20, 20)).bitmaps[0, ::2, ::2].tolist() == digits[5].tolist()


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("name", ["p.png", "p.tiff"])
def test_exif_orientation_is_applied(work_directory, digits, orientation, name):
    image = render_bitmap(digits[4], 8)
    if orientation in INVERSE_TRANSFORMS:
        image = image.transpose(INVERSE_TRANSFORMS[orientation])
    exif = Image.Exif()
    exif[EXIF_ORIENTATION_TAG] = orientation
    image.save(name, exif=exif)
    assert hopcli.read(name).bitmaps.tolist() == [digits[4].tolist()]


def encode_image(image, image_format, **options):
    stream = io.BytesIO()
    image.save(stream, image_format, **options)
    return stream.getvalue()


def read_ocr_pixels(image, crop=None):
    return np.asarray(read_ocr_image(find_images([image])[0], crop).channels[0])


@pytest.mark.parametrize("orientation", range(2, 9))
@pytest.mark.parametrize(
    ("name", "options"),
    [("p.png", {}), ("p.tif", {}), ("p.tif", {"compression": "tiff_lzw"}), ("p.avif", {})],
)
def test_ocr_image_is_upright_and_cropped(work_directory, orientation, name, options):
    image = render_bitmap(BITMAP, 8)
    exif = Image.Exif()
    exif[EXIF_ORIENTATION_TAG] = orientation
    image.transpose(INVERSE_TRANSFORMS[orientation]).save(name, exif=exif, **options)
    expected = np.asarray(image) > 127
    assert np.array_equal(read_ocr_pixels(name) > 127, expected)
    assert np.array_equal(read_ocr_pixels(name, (3, 9, 30, 99)) > 127, expected[9:, 3:30])
    with Image.open(io.BytesIO(Path(name).read_bytes())) as opened_image:
        assert np.array_equal(read_ocr_pixels(opened_image) > 127, expected)


@pytest.mark.parametrize("command", ["show", "ocr"])
@pytest.mark.parametrize("image_format", ["PNG", "WEBP", "GIF", "TIFF", "AVIF"])
def test_several_frames_are_rejected(run_cli, command, image_format):
    first, second = render_bitmap(BITMAP, 8), render_bitmap(-BITMAP, 8)
    content = encode_image(first, image_format, save_all=True, append_images=[second])
    assert "several frames" in run_cli(f"{command} -", stdin=content, code=2).stderr


@pytest.mark.parametrize("image_format", image_decoder.PILLOW_FORMATS)
def test_concatenated_images_are_rejected(run_cli, image_format):
    content = encode_image(render_bitmap(BITMAP, 8), image_format)
    run_cli("show -", stdin=content)
    assert "several frames" in run_cli("show -", stdin=content * 2, code=2).stderr


def test_previews_in_camera_jpeg_are_not_further_images(run_cli):
    image = render_bitmap(BITMAP, 8)
    preview = encode_image(image, "JPEG")
    with_mpf_preview = encode_image(image, "MPO", save_all=True, append_images=[image])
    run_cli("show -", stdin=with_mpf_preview)
    run_cli("show -", stdin=encode_image(image, "JPEG", comment=preview * 2))
    run_cli("show -", stdin=preview + b"vendor trailer" + preview)
    run_cli("show -", stdin=with_mpf_preview * 2, code=2)


@pytest.mark.parametrize(("name", "options"), [("p.avif", {}), ("p.tif", {"big_tiff": True})])
def test_avif_and_bigtiff_are_read(work_directory, digits, name, options):
    render_bitmap(digits[4], 16).save(name, **options)
    assert hopcli.recall(name).labels == ["4"]


def test_ocr_reads_gzipped_image_in_directory(work_directory):
    Path("a.png.gz").write_bytes(gzip.compress(encode_image(render_text("42"), "PNG")))
    assert hopcli.ocr(work_directory)[0].text == "42"


def test_ocr_reads_mask_of_zeros_and_ones():
    mask = (np.asarray(render_text("42").convert("L")) < 128).astype(np.uint8)
    records = hopcli.ocr(mask, 1 - mask, np.dstack([mask] * 3), Image.fromarray(mask))
    assert [record.text for record in records] == ["42"] * 4


@pytest.mark.parametrize("mode", ["RGBA", "LA", "RGB", "I;16"])
def test_large_image_is_converted_in_strips(monkeypatch, mode):
    image = render_bitmap(BITMAP, 8).convert(mode)
    expected = np.asarray(image_decoder.to_grayscale(image))
    converted_heights = []
    convert = Image.Image.convert

    def record_conversion(self, *arguments):
        converted_heights.append(self.height)
        return convert(self, *arguments)

    monkeypatch.setattr(image_decoder, "STRIP_PIXELS", 5 * image.width)
    monkeypatch.setattr(Image.Image, "convert", record_conversion)
    assert np.array_equal(image_decoder.to_grayscale(image), expected)
    assert max(converted_heights, default=0) <= 5


def test_image_is_read_from_standard_input(run_cli, digits):
    stream = io.BytesIO()
    render_bitmap(digits[6], 5).save(stream, "PNG")
    assert run_cli("recall - -q", stdin=stream.getvalue()).stdout == "6\n"


def test_grayscale_array_is_recalled_and_color_array_is_rejected():
    image = render_text("8", size=(200, 200), font_size=120, position=(60, 30))
    assert hopcli.recall(np.array(image.convert("L"))).answers == ["8"]
    with pytest.raises(hopcli.HopcliError, match="color image"):
        hopcli.recall(np.array(image))


def test_edited_contact_sheet_loses_its_recorded_label(run_cli, digits):
    run_cli("show builtin:digits/7 -o 7.png")
    png_info = PngInfo()
    with Image.open("7.png") as sheet:
        png_info.add_text("hopcli", sheet.info["hopcli"])
    Image.fromarray(upscale_pixels(digits[4], 20) < 0).save("4.png", pnginfo=png_info)
    shutil.copy("7.png", "renamed.png")
    assert hopcli.read("4.png", "renamed.png").labels == ["4", "7"]


@pytest.mark.parametrize("scale", [1, 3, 8, 20])
@pytest.mark.parametrize("name", ["p.png", "p.GIF", "p.bmp", "p.tiff", "p.pgm"])
def test_upscaled_grid_is_detected(work_directory, name, scale):
    render_bitmap(BITMAP, scale).save(name)
    assert hopcli.read(name).bitmaps.tolist() == [BITMAP.tolist()]


def test_image_with_coarser_grid_uses_grid_of_other_images(work_directory, digits):
    coarse_bitmap = upscale_pixels(make_random_states(0, 5, 5), 2)
    bitmaps = {"a": digits[3], "b": coarse_bitmap, "c": digits[1]}
    for stem, bitmap in bitmaps.items():
        render_bitmap(bitmap, 20).save(f"{stem}.png")
    expected = [bitmap.tolist() for bitmap in bitmaps.values()]
    assert hopcli.read(work_directory).bitmaps.tolist() == expected
    assert hopcli.read("c.png").shape == (10, 10)


def test_image_with_wrong_grid_is_rejected(run_cli):
    render_bitmap(BITMAP).save("small.png")
    message = run_cli("recall small.png -m builtin:digits", code=2).stderr
    assert "7x5 pixels is not a 10x10 grid" in message


def test_mid_gray_in_black_and_white_image_is_unknown(work_directory, digits):
    probe = hopcli.corrupt(digits[8:9], mask=0.3, seed=1)[0]
    Image.fromarray(upscale_pixels(np.uint8([128, 0, 255])[probe], 12)).save("p.png")
    assert hopcli.read("p.png", shape=(10, 10)).bitmaps.tolist() == [probe.tolist()]
    assert hopcli.recall("p.png").labels == ["8"]


@pytest.mark.parametrize("foreground", [0, 255])
def test_foreground_on_transparent_background_is_read(work_directory, foreground):
    image = Image.fromarray((BITMAP > 0).astype(np.uint8), "P")
    image.putpalette([0, 0, 0, foreground, foreground, foreground])
    image.save("p.png", transparency=0)
    assert hopcli.read("p.png").bitmaps.tolist() == [BITMAP.tolist()]


def test_light_on_dark_image_is_inverted_with_warning(run_cli, run_json, digits):
    render_bitmap(digits[4], 20, foreground=255, background=0).save("dark.png")
    result = run_cli("recall dark.png -q")
    assert result.stdout == "4\n"
    assert "inverted" in result.stderr
    (record,) = run_json("energy dark.png -m builtin:digits --ink dark")["results"]
    assert record["state"] == (-digits[4]).tolist()
    assert "--ink light" in run_cli("store dark.png").stderr
    assert run_json("show dark.png --ink light")["patterns"][0]["state"] == digits[4].tolist()


@pytest.mark.parametrize("name", ["n.txt", "n.npy", "n.png"])
def test_text_arrays_and_contact_sheets_are_never_inverted(run_cli, run_json, digits, name):
    run_cli(f"corrupt builtin:digits/4 --noise 1 -o {name}")
    (record,) = run_json(f"energy {name} -m builtin:digits")["results"]
    assert record["state"] == (-digits[4]).tolist()


def test_ink_light_is_suggested_only_for_dark_border(run_cli, digits):
    render_bitmap(digits[8], 8).save("dark.png")
    render_bitmap(digits[8], 8, foreground=255, background=0).save("light.png")
    assert not run_cli("show dark.png").stderr
    assert "--ink light" in run_cli("show light.png").stderr


def test_digit_may_touch_edge_of_wide_canvas(digits):
    canvas = np.full((648, 1_152), 255, np.uint8)
    canvas[:200, :160] = render_bitmap(digits[3, :, 1:9], 20)
    assert hopcli.recall(Image.fromarray(canvas)).labels == ["3"]


def test_images_of_equal_size_get_one_shape():
    images = [render_text(digit, (300, 300), 260, (70, 0)) for digit in "0123456789"]
    assert len({hopcli.read(image).shape for image in images}) > 1
    assert hopcli.read(images).shape == (64, 64)


def test_full_height_stem_is_not_removed_as_ruled_line():
    one = draw_polyline([(70, 45), (108, 0), (108, 199)])
    four = draw_polyline([(130, 199), (130, 0), (35, 135), (170, 135)])
    assert hopcli.recall(one, four).labels == ["1", "4"]
    smoothed = [image.filter(ImageFilter.SMOOTH) for image in (one, four)]
    assert hopcli.recall(smoothed).answers == ["1", "4"]


@pytest.mark.parametrize(("column", "width"), [(104, 3), (54, 14)])
def test_thin_or_detached_vertical_line_is_removed(column, width):
    clean = draw_polyline([(75, 50), (145, 50), (105, 155)])
    ruled = clean.copy()
    ImageDraw.Draw(ruled).line([(column, 0), (column, 199)], 0, width)
    clean_bitmap, ruled_bitmap = hopcli.read(clean, ruled, fit=(20, 20)).bitmaps
    assert (clean_bitmap != ruled_bitmap).sum() < 20


def test_store_suggests_fit_for_line_drawings(run_cli):
    seven = [(400, 100), (700, 103), (500, 550)]
    for name, width in ("thin.png", 3), ("thick.png", 60):
        draw_polyline(seven, size=(1_152, 648), width=width).save(name)
    assert "--fit" in run_cli("store thin.png", code=2).stderr
    assert "--fit" in run_cli("store thick.png").stdout
    assert "--fit" not in run_cli("store thin.png --fit 20x20").stdout


def test_stored_images_are_numbered_and_stay_fitted():
    images = [render_text(digit, (60, 60)) for digit in "012"]
    model = hopcli.store(hopcli.read(images[:2], fit=(16, 16))).add(images[2])
    assert model.recall([render_text(digit, (200, 120), 70) for digit in "210"]).labels == list(
        "210"
    )
    assert hopcli.sweep(model=model, noise=0, trials=10).rows[0].rate == 1
    assert hopcli.store(images, fitted=True).recall(images).labels == list("012")


def test_explicit_shape_is_used_even_if_strokes_are_lost():
    thin_line = draw_polyline([(0, 0), (199, 90)], width=1)
    assert hopcli.read(thin_line, shape=(10, 10)).shape == (10, 10)
