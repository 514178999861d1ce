"""Simulate photos of a glyph: in a cell, on ruled paper, beside others or on a meter's wheel."""

import string

import numpy as np
from PIL import Image

from hopcli.core.arrays import Array
from hopcli.core.resampling import make_pixel_coordinates
from hopcli.training.digits.bitmaps import position_glyph
from hopcli.training.digits.glyphs import render_printed
from hopcli.training.lines import clutter
from hopcli.training.lines.camera import CROP_HEIGHT, CameraSettings, simulate_exposure
from hopcli.training.lines.line import to_array
from hopcli.training.lines.rng import LineRng

CAMERA = CameraSettings(max_blur=4.2, max_noise=0.13, glare_probability=0.4)
INVERSION_PROBABILITY = 0.1  # stands for a wrong guess of which intensity is the foreground


def simulate_photo(glyph: Image.Image | None, rng: LineRng) -> Array:
    """Return a grayscale photo of `glyph`, mostly light on dark. None gives one with no glyph."""
    width = CROP_HEIGHT if rng.sample_bool(0.7) else 2 * rng.randint(18, 44)
    box: clutter.Box
    if glyph is None:
        frame, box = Image.new("L", (width, CROP_HEIGHT)), (14, 14, width - 14, CROP_HEIGHT - 14)
    elif glyph.width > 1.3 * glyph.height and rng.sample_bool(0.7):
        width = 2 * round(min(glyph.width / glyph.height * rng.uniform(22, 32), 150))
        frame, box = position_glyph(glyph, (CROP_HEIGHT, width), rng.uniform(0.6, 0.9), rng)
    else:
        frame, box = position_glyph(
            glyph, (CROP_HEIGHT, width), rng.triangular(0.42, 1.04, 0.74), rng
        )

    surroundings = Image.new("L", frame.size)
    is_wheel = glyph is not None and rng.sample_bool(0.14)
    if is_wheel:
        _draw_wheel_neighbors(surroundings, box, rng)
    elif glyph is not None and rng.sample_bool(0.06):
        _draw_line_neighbors(surroundings, box, rng)
    if rng.sample_bool(0.7 if is_wheel or glyph is None else 0.4):
        clutter.draw_border(surroundings, rng, box, rng.choice((0.4, 0.6, 0.95)))
    if rng.sample_bool(0.2):
        clutter.draw_specks(surroundings, rng, CROP_HEIGHT)
    if rng.sample_bool(0.12):
        anywhere = rng.uniform(0, CROP_HEIGHT), rng.uniform(0, CROP_HEIGHT)
        clutter.draw_ruled_line(
            surroundings, rng, *(box[1::2] if rng.sample_bool(0.6) else anywhere)
        )

    strength = rng.uniform(0.45, 1) if rng.sample_bool(0.25) else 1
    foreground = np.maximum(strength * to_array(frame), to_array(surroundings)) / 255
    shape = CROP_HEIGHT, width
    if glyph is None and rng.sample_bool(0.55):
        foreground = clutter.generate_scene(shape, rng)
    elif rng.sample_bool(0.05):
        foreground = np.maximum(
            foreground, rng.uniform(0.08, 0.35) * clutter.generate_guilloche(shape, rng)
        )
    elif rng.sample_bool(0.07):
        foreground = np.maximum(
            foreground, rng.uniform(0.15, 0.5) * clutter.generate_scene(shape, rng)
        )
    has_reflections = rng.sample_bool(0.25 if is_wheel else 0.05)
    reflections = clutter.generate_reflections(shape, rng) if has_reflections else None
    photo = simulate_exposure(foreground.astype(np.float32), CAMERA, rng, reflections)
    return photo if rng.sample_bool(INVERSION_PROBABILITY) else 255 - photo


def _draw_wheel_neighbors(image: Image.Image, box: clutter.Box, rng: LineRng) -> None:
    """Draw the lesser part of a digit above or below `box`, as a meter's wheel shows it."""
    left, top, right, bottom = map(round, box)
    height = bottom - top
    pitch = height * rng.uniform(1.12, 1.4)
    for direction in rng.choice(((1,), (-1,), (1, -1))):
        neighbor_top = round(top + direction * pitch)
        if min(neighbor_top + height, image.height) - max(neighbor_top, 0) < 0.45 * height:
            neighbor = render_printed(rng.choice(string.digits), "proportional", rng)
            image.paste(
                neighbor.resize((max(right - left, height // 2, 1), height)), (left, neighbor_top)
            )


def _draw_line_neighbors(image: Image.Image, box: clutter.Box, rng: LineRng) -> None:
    """Draw slivers of digits at the left and right edges, as a crop from a number has."""
    left, top, right, bottom = map(round, box)
    neighbor = render_printed(rng.choice(string.digits), "proportional", rng)
    width = max(neighbor.width * (bottom - top) // neighbor.height, 1)
    neighbor = neighbor.resize((width, bottom - top))
    visible_width = round(width * rng.uniform(0.1, 0.35))
    if left > visible_width + 4:
        image.paste(neighbor, (visible_width - width, top))
    if image.width - right > visible_width + 4:
        image.paste(neighbor, (image.width - visible_width, top))


def simulate_lighting(rng: LineRng) -> Array:
    """Return a grayscale photo of a blank page under a gradient of light, or a shadow's edge."""
    shape = rng.randint(18, 40), rng.randint(18, 40)
    angle = rng.choice((0, 1, 2, 3, rng.uniform(0, 4))) * np.pi / 2
    y, x = make_pixel_coordinates(shape).reshape(2, *shape)
    distances = y * np.sin(angle) + x * np.cos(angle) + rng.uniform(-0.5, 0.5)
    light = np.tanh(distances * rng.sample_log_uniform(0.2, 8)) * rng.sample_log_uniform(3, 80)
    return 128 + light + rng.uniform(0, 2) * rng.sample_noise(shape)
