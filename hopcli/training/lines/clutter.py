"""Generate the clutter around and behind the characters.

The `draw_` functions draw on a white-on-black image in place. The others return (H, W) arrays.
"""

import math

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from hopcli.core.arrays import Array
from hopcli.training.lines.line import to_array
from hopcli.training.lines.rng import LineRng

type Box = tuple[float, float, float, float]  # left, top, right, bottom


def draw_specks(image: Image.Image, rng: LineRng, digit_height: float) -> None:
    """Draw specks smaller than the decimal point of digits that are `digit_height` pixels tall."""
    draw = ImageDraw.Draw(image)
    speck_count = round(rng.sample_log_uniform(1, 14) * image.width / 128)
    for _ in range(speck_count):
        x = rng.uniform(0, image.width)
        y = rng.uniform(0, image.height)
        diameter = digit_height * rng.uniform(0.01, 0.06)
        draw.ellipse((x, y, x + diameter, y + diameter), rng.randint(90, 255))


def draw_ruled_line(image: Image.Image, rng: LineRng, top: float, bottom: float) -> None:
    """Draw a solid or dashed line above the row `top` or below the row `bottom`."""
    draw = ImageDraw.Draw(image)
    thickness = rng.randint(1, 4)
    row = rng.choice(
        (top - rng.uniform(3, 10), bottom + rng.uniform(-1, 10), bottom + rng.uniform(2, 8))
    )
    slope = rng.gauss(0, 0.012)
    intensity = rng.randint(70, 255)
    is_dashed = row > bottom + 5 and rng.sample_bool(0.3)
    dash_period = rng.randint(8, 25) if is_dashed else 2 * image.width
    for start in range(0, image.width, dash_period):
        end = start + dash_period * 0.7
        draw.line((start, row + slope * start, end, row + slope * end), intensity, thickness)


def draw_border(image: Image.Image, rng: LineRng, text_box: Box, side_probability: float) -> None:
    """Draw the border of a cell or the bezel of a display, outside `text_box`.

    Each side that fits is drawn with `side_probability`.
    """
    draw = ImageDraw.Draw(image)
    width, height = image.size
    left, top, right, bottom = text_box
    margins = {"left": left, "top": top, "right": width - right, "bottom": height - bottom}
    is_solid = rng.sample_bool(0.35)
    skew_std = rng.choice((0.7, 1.2, 2.5))
    for side, margin in margins.items():
        if margin <= 4 or not rng.sample_bool(side_probability):
            continue
        inset = rng.uniform(-1, min(margin - 4, 14))
        start_inset = inset + rng.gauss(0, skew_std)
        end_inset = inset + rng.gauss(0, skew_std)
        thickness = 30 if is_solid else rng.sample_log_uniform(1, 6)
        is_horizontal = side in ("top", "bottom")
        length, extent = (width, height) if is_horizontal else (height, width)
        # Each vertex starts as (distance from the image's edge, position along that edge).
        vertices: list[tuple[float, float]] = [
            (start_inset, 0),
            (end_inset, length),
            (end_inset - thickness, length),
            (start_inset - thickness, 0),
        ]
        if side in ("right", "bottom"):
            vertices = [(extent - distance, position) for distance, position in vertices]
        if is_horizontal:
            vertices = [(position, distance) for distance, position in vertices]
        draw.polygon(vertices, rng.randint(70, 255))


def draw_circuit_board(image: Image.Image, rng: LineRng, top: float, bottom: float) -> None:
    """Draw pads, holes, traces and scratches, fainter between the rows `top` and `bottom`."""
    draw = ImageDraw.Draw(image)
    for _ in range(rng.randint(1, 7)):
        x = rng.uniform(0, image.width)
        y = rng.uniform(0, image.height)
        overlaps_text = top - 6 < y < bottom + 6
        intensity = rng.randint(20, 100 if overlaps_text else 255)
        radius = rng.uniform(2, 7)
        if rng.sample_bool(0.5):
            fill = intensity if rng.sample_bool(0.5) else None
            draw.ellipse((x - radius, y - radius, x + radius, y + radius), fill, intensity, 2)
        else:
            angle = rng.choice((0, 0, math.pi / 4, math.pi / 2, rng.uniform(0, math.pi)))
            dx = rng.uniform(20, 90) * math.cos(angle)
            dy = rng.uniform(20, 90) * math.sin(angle)
            draw.line((x - dx, y - dy, x + dx, y + dy), min(intensity, 80), rng.randint(1, 5))


def draw_pen_mark(image: Image.Image, rng: LineRng) -> None:
    """Draw a curved pen stroke through the text or around it."""
    width, height = image.size
    x = rng.uniform(0, width)
    y = height / 2 + rng.choice((-1, 1)) * rng.uniform(50, 90)
    box = x - width, y - 62, x + width, y + 62
    ImageDraw.Draw(image).ellipse(box, outline=rng.randint(120, 255), width=rng.randint(2, 4))


def draw_blobs(image: Image.Image, rng: LineRng) -> None:
    """Draw magnified specks, dashes or stains near the center of `image`."""
    draw = ImageDraw.Draw(image)
    for _ in range(rng.choice((1, 1, 2, 4))):
        x = image.width * rng.gauss(0.5, 0.1)
        y = image.height * rng.gauss(0.5, 0.1)
        y_radius = rng.sample_log_uniform(3, 26)
        x_radius = min(y_radius * rng.sample_log_uniform(0.6, 4), image.width / 2)
        draw_shape = rng.choice((draw.ellipse, draw.rectangle))
        draw_shape((x - x_radius, y - y_radius, x + x_radius, y + y_radius), 255)


def generate_reflections(shape: tuple[int, ...], rng: LineRng) -> Array:
    """Return bands and spots that are lighter or darker than the background, from −1 to 1."""
    height, width = shape
    canvas = Image.new("L", (width, height), 128)
    draw = ImageDraw.Draw(canvas)
    for _ in range(rng.randint(1, 4)):
        x = rng.uniform(0, width)
        y = rng.uniform(0, height)
        intensity = rng.randint(0, 165)
        if rng.sample_bool(0.5):
            x_radius = rng.sample_log_uniform(2, 14)
            y_radius = rng.sample_log_uniform(2, 9)
            draw.ellipse((x - x_radius, y - y_radius, x + x_radius, y + y_radius), intensity)
        else:
            end = x + rng.choice((-50, 50)), y + rng.choice((-50, 0, 50))
            start = rng.choice((0, width)), y + rng.gauss(0, 3)
            draw.line((*start, x, y, *end), intensity, rng.randint(3, 18))
    blurred = canvas.filter(ImageFilter.BoxBlur(rng.sample_log_uniform(0.5, 5)))
    return to_array(blurred) / 128 - 1


def generate_guilloche(shape: tuple[int, ...], rng: LineRng) -> Array:
    """Return the fine wavy lines of security printing, from 0 to 1."""
    rows, columns = np.indices(shape, np.float32, sparse=True)
    texture = np.zeros(shape, np.float32)
    for _ in range(rng.choice((1, 1, 2))):
        angle = rng.gauss(0, 0.3) if rng.sample_bool(0.6) else rng.uniform(0, 3)
        period = rng.sample_log_uniform(3, 12)
        warp = rng.sample_log_uniform(0.5, 12) * rng.sample_noise(shape, rng.uniform(25, 90))
        phase = (rows * math.cos(angle) + columns * math.sin(angle) + warp) * (math.pi / period)
        texture = np.maximum(texture, np.square(np.square(np.sin(phase))))
    return texture


def generate_scene(shape: tuple[int, int], rng: LineRng) -> Array:
    """Return a synthetic natural image, from 0 to 1: overlapping shapes, and multiscale noise."""
    height, width = shape
    canvas = Image.new("L", (width, height), rng.randrange(256))
    draw = ImageDraw.Draw(canvas)
    elongation = rng.sample_log_uniform(0.3, 3)
    for _ in range(round(rng.sample_log_uniform(3, 120))):
        x = rng.uniform(0, width)
        y = rng.uniform(0, height)
        x_radius = rng.sample_log_uniform(2, 40)
        y_radius = x_radius * elongation
        vertices = [
            (x + rng.gauss(0, x_radius), y + rng.gauss(0, y_radius))
            for _ in range(rng.randint(3, 5))
        ]
        is_polygon = rng.sample_bool(0.5)
        intensity = rng.randrange(256)
        if is_polygon:
            draw.polygon(vertices, intensity)
        else:
            draw.ellipse((x - x_radius, y - y_radius, x + x_radius, y + y_radius), intensity)
    noise = sum(rng.sample_noise(shape, scale) * rng.uniform(0, 0.12) for scale in (2.5, 6, 16))
    return (to_array(canvas) / 255 + noise).clip(0, 1)
