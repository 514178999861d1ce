"""Training samples for fine-tuning: random distortions, and generated printed text lines."""

from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from hopcli.core.arrays import Array
from hopcli.recognition.alphabet import DIGITS, LETTER, encode_text
from hopcli.recognition.strips import COLUMN_STRIDE, STRIP_HEIGHT

SAMPLE_HEIGHT = 48  # pixels, before a sample is distorted into a strip
UNAMBIGUOUS_LETTERS = "ACEFKMNPRUWacdehkmnprtuwxy"  # none of them resembles a digit
WORD_PROBABILITY = 0.3
MINUS_PROBABILITY = 0.2


@dataclass(frozen=True, eq=False)
class TrainingSample:
    """One labeled text line."""

    channels: list[Array]  # each (SAMPLE_HEIGHT, W) uint8
    classes: list[int]  # the encoded text


def generate_printed_sample(rng: np.random.Generator) -> TrainingSample:
    """Render a random number, and sometimes a word after it, in Pillow's default font."""
    digits = "".join(rng.permutation([*DIGITS])[:7])
    letters = "".join(rng.choice([*UNAMBIGUOUS_LETTERS], 2))
    word = letters if rng.random() < WORD_PROBABILITY else ""
    sign = "-" if rng.random() < MINUS_PROBABILITY else ""
    separator = rng.choice([".", ".", ".", ",", " "])
    number = f"{sign}{digits[:3]}{separator}{digits[3:]}"

    text = f"{number} {word}"
    font = ImageFont.load_default(SAMPLE_HEIGHT * rng.uniform(0.75, 1))
    width = round(font.getlength(text)) + SAMPLE_HEIGHT // 3
    image = Image.new("L", (width, SAMPLE_HEIGHT), color=230)
    origin = SAMPLE_HEIGHT // 4, SAMPLE_HEIGHT // 2
    ImageDraw.Draw(image).text(origin, text, fill=40, font=font, anchor="lm")
    return TrainingSample([np.asarray(image)], encode_text(number + LETTER if word else number))


def distort_text_line(grayscale: Array, rng: np.random.Generator) -> Array:
    """Return a (STRIP_HEIGHT, W) strip of the text line `grayscale`, as if in another style.

    It is randomly stretched, slanted and elastically warped, with a random gamma and noise.
    """
    height, width = grayscale.shape
    column_count = round(width * STRIP_HEIGHT / height * rng.uniform(0.7, 1.25) / COLUMN_STRIDE)
    strip_width = COLUMN_STRIDE * max(column_count, 3)
    grid_y = np.linspace(-0.5, 0.5, STRIP_HEIGHT)[:, None] * height
    grid_x = np.linspace(-0.5, 0.5, strip_width) * width
    coarse_warps = rng.normal(0, 1.3, (2, 3, strip_width // 10 + 2)).astype(np.float32)
    warp_x, warp_y = (
        np.asarray(
            Image.fromarray(warp).resize((strip_width, STRIP_HEIGHT), Image.Resampling.BICUBIC)
        )
        for warp in coarse_warps
    )

    scale_x = rng.uniform(1, 1.06)
    slant = rng.normal(0, 0.13)
    scale_y = rng.uniform(0.9, 1.2)
    slope = rng.normal(0, 2 / width)
    center_y = rng.normal(height / 2, 1.5)
    x = grid_x * scale_x + grid_y * slant + warp_x + width / 2
    y = grid_y * scale_y + grid_x * slope + warp_y + center_y
    warped = _interpolate_bilinear(grayscale, x, y)

    gamma = rng.uniform(0.6, 1.6)
    noise_level = rng.uniform(0, 0.15) * warped.std()
    return 255 * (warped / 255) ** gamma + rng.normal(0, noise_level, warped.shape)


def _interpolate_bilinear(grayscale: Array, x: Array, y: Array) -> Array:
    """Sample `grayscale` at the coordinates `x` and `y`, which are clamped to the image."""
    height, width = grayscale.shape
    x = (x - 0.5).clip(0, width - 1.001)
    y = (y - 0.5).clip(0, height - 1.001)
    left = x.astype(int)
    top = y.astype(int)
    upper, lower = (
        grayscale[row, left] * (left + 1 - x) + grayscale[row, left + 1] * (x - left)
        for row in (top, top + 1)
    )
    return upper + (lower - upper) * (y - top)
