"""Test images of numbers, in Pillow's default font, which no built-in model was trained on."""

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

SUDOKU = "53..7....6..195....98....6.8...6...34..8.3..17...2...6.6....28....419..5....8..79"
DIGIT_SEGMENTS = [
    "abcdef", "bc", "abged", "abgcd", "fgbc", "afgcd", "afgedc", "abc", "abcdefg", "abfgcd",
]  # fmt: skip
SEGMENT_BOXES = {
    "a": (8, 0, 32, 7), "b": (33, 8, 40, 35), "c": (33, 45, 40, 72), "d": (8, 73, 32, 80),
    "e": (0, 45, 7, 72), "f": (0, 8, 7, 35), "g": (8, 36, 32, 44),
}  # fmt: skip
SEGMENT_DIGIT_PITCH = 58


def render_text(
    text, size=None, font_size=40, position=(14, 6), foreground="black", background="white"
):
    """Return an RGB image of `text`, of `size` (width, height) or else just large enough."""
    font = ImageFont.load_default(font_size)
    *_, right, bottom = ImageDraw.Draw(Image.new("L", (1, 1))).textbbox(position, text, font)
    image = Image.new("RGB", size or (right + 14, bottom + 12), background)
    ImageDraw.Draw(image).text(position, text, foreground, font)
    return image


def render_seven_segment(text, foreground="black", background="#a9b8a0"):
    """Return an RGB image of a seven-segment display that shows the number `text`."""
    width = SEGMENT_DIGIT_PITCH * len(text.replace(".", "")) + 50
    image = Image.new("RGB", (width, 124), background)
    draw = ImageDraw.Draw(image)
    x = 34
    for character in text:
        if character == ".":
            draw.ellipse((x - 14, 94, x - 5, 103), foreground)
            continue
        for segment in "g" if character == "-" else DIGIT_SEGMENTS[int(character)]:
            draw.rectangle(tuple(np.add(SEGMENT_BOXES[segment], (x, 22, x, 22))), foreground)
        x += SEGMENT_DIGIT_PITCH
    return image


def render_grid(
    cells=SUDOKU, row_count=9, cell_size=60, foreground="black", background="white", margin=70
):
    """Return an RGB image of a ruled grid of `cells`, row by row, with "." for an empty cell."""
    column_count = len(cells) // row_count
    size = cell_size * column_count + 2 * margin, cell_size * row_count + 2 * margin
    image = Image.new("RGB", size, background)
    draw = ImageDraw.Draw(image)
    font = ImageFont.load_default(cell_size * 2 // 3)
    for index, cell in enumerate(cells):
        row, column = divmod(index, column_count)
        x = margin + cell_size * column
        y = margin + cell_size * row
        draw.rectangle((x, y, x + cell_size + 1, y + cell_size + 1), outline=foreground, width=2)
        draw.text((x + cell_size / 2, y + cell_size / 2), cell.strip("."), foreground, font, "mm")
    return image


def simulate_camera(image, angle=0.0, keystone=0.0):
    """Return `image` keystoned, rotated by `angle` degrees, blurred, unevenly lit and noisy."""
    background = image.getpixel((0, 0))
    bilinear = Image.Resampling.BILINEAR
    perspective = (1, 0, 0, 0, 1, 0, keystone / image.width / 2, keystone / image.height)
    size = [round(side * (1 + 2 * keystone)) for side in image.size]
    image = image.transform(
        size, Image.Transform.PERSPECTIVE, perspective, bilinear, fillcolor=background
    )
    image = image.rotate(angle, bilinear, expand=True, fillcolor=background)
    image = image.filter(ImageFilter.GaussianBlur(0.8))
    lighting = np.linspace(0.55, 0.95, image.width)[:, None]
    noise = np.random.default_rng(0).normal(0, 3, (image.height, image.width, 1))
    return Image.fromarray((np.asarray(image) * lighting + noise).clip(0, 255).astype(np.uint8))
