"""Simulate a camera: crop a rendered line, then add lighting, blur, noise and compression."""

import io
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageFilter

from hopcli.core.arrays import Array
from hopcli.recognition.strips import STRIP_HEIGHT
from hopcli.training.lines.line import DIGIT_HEIGHT, Line, Span, to_array, to_image
from hopcli.training.lines.rng import LineRng

OVERSAMPLING = 2  # a crop's resolution, relative to that of the final image
CROP_HEIGHT = OVERSAMPLING * STRIP_HEIGHT
CROP_WIDTH_MULTIPLE = 8  # the pixels of a crop that make one feature column

type Interval = tuple[float, float]


@dataclass(frozen=True)
class CameraSettings:
    """The distribution of the geometry and the image quality for one kind of line."""

    stretch: Interval = (0.6, 1.45)  # the horizontal scale, relative to the vertical
    slant: Interval = (-0.05, 0.08)  # the horizontal shear
    tilt_std: float = 0.015  # the standard deviation of the baseline's slope
    text_height: Interval = (0.45, 0.97)  # as a fraction of the crop's height
    side_margin: Interval = (-0.02, 0.35)  # the usual range, as a fraction of the crop's height
    max_blur: float = 2.0  # in pixels
    max_noise: float = 0.12  # as a fraction of the contrast
    glare_probability: float = 0.3


def crop_line(line: Line, settings: CameraSettings, rng: LineRng) -> Line:
    """Map `line` into an image that is CROP_HEIGHT tall, by a random affine transform."""
    left, right = line.horizontal_extent
    text_width = right - left
    text_height = line.bottom - line.top
    tilt = rng.gauss(0, settings.tilt_std) * min(1, 200 / text_width)
    tilted_height = text_height + abs(tilt) * text_width

    min_fraction, max_fraction = settings.text_height
    height_fraction = rng.triangular(min_fraction, max_fraction, max_fraction - 0.12)
    scaled_height = CROP_HEIGHT * height_fraction
    y_scale = scaled_height / tilted_height
    x_scale = scaled_height / text_height * rng.sample_log_uniform(*settings.stretch)
    slant = rng.uniform(*settings.slant)

    overhang = abs(slant) * x_scale * DIGIT_HEIGHT / 2
    left_margin = _sample_side_margin(overhang, settings, rng)
    right_margin = _sample_side_margin(overhang, settings, rng)
    top_margin = CROP_HEIGHT * (1 - height_fraction) * rng.triangular(-0.08, 1.08)
    exact_width = left_margin + text_width * x_scale + right_margin
    width = max(round(exact_width / CROP_WIDTH_MULTIPLE), 3) * CROP_WIDTH_MULTIPLE

    # The matrix maps (x, y) in the crop to (x, y) in `line`.
    x_origin = left - left_margin / x_scale
    tilted_top = (line.top + line.bottom - tilted_height) / 2
    y_origin = tilted_top - top_margin / y_scale - tilt * ((left + right) / 2 - x_origin)
    center_row = top_margin + scaled_height / 2
    x_coefficients = 1 / x_scale, slant / y_scale, x_origin - slant * center_row / y_scale
    y_coefficients = tilt / x_scale, 1 / y_scale, y_origin
    image = line.image.transform(
        (width, CROP_HEIGHT),
        Image.Transform.AFFINE,
        x_coefficients + y_coefficients,
        Image.Resampling.BILINEAR,
    )

    spans = []
    for span in line.spans:
        offset = x_origin
        if span.character in (".", ","):  # These lie on the baseline, so the slant moves them.
            offset += slant * DIGIT_HEIGHT / 2
        spans.append(
            Span(span.character, (span.left - offset) * x_scale, (span.right - offset) * x_scale)
        )
    return Line(image, spans, top_margin, top_margin + scaled_height)


def _sample_side_margin(overhang: float, settings: CameraSettings, rng: LineRng) -> float:
    """Return a margin in pixels that includes most of the `overhang` of slanted characters."""
    min_margin, max_margin = settings.side_margin
    included_overhang = overhang * rng.uniform(0.5, 1)
    max_margin *= rng.choice((0.6, 1, 1, 2))
    return included_overhang + CROP_HEIGHT * rng.uniform(min_margin, max_margin)


def simulate_exposure(
    foreground: Array, settings: CameraSettings, rng: LineRng, background: Array | None = None
) -> Array:
    """Return the (HEIGHT, W) uint8 image, dark on light, that a camera takes of `foreground`.

    `foreground` is (CROP_HEIGHT, OVERSAMPLING * W), from 0 to 1. `background` has the same shape,
    and may be darker than the text (positive) or lighter than the plain background (negative).
    """
    output_size = foreground.shape[1] // OVERSAMPLING, STRIP_HEIGHT
    if rng.sample_bool(0.45):
        foreground = _add_fading(foreground, rng)
    if rng.sample_bool(0.12):
        foreground = _add_halo(foreground, rng)
    darkness = _blur_and_downscale(foreground, settings.max_blur, rng)

    contrast = rng.sample_log_uniform(14, 200) if rng.sample_bool(0.5) else rng.uniform(90, 240)
    if background is not None:
        contrast = min(contrast, rng.uniform(60, 160))
        darkness = _blend_background(darkness, background, contrast, rng)
    if rng.sample_bool(settings.glare_probability):
        darkness = _add_glare(darkness, contrast, rng)
    darkness = _add_noise(darkness, settings.max_noise, rng)

    max_brightness = 265 if contrast > 90 and background is None else 210
    brightness = rng.uniform(contrast + 10, max_brightness)
    sensor_noise = rng.uniform(0, 1.2) * rng.sample_noise(darkness.shape)
    image = to_image(brightness - contrast * darkness + sensor_noise)
    image = _add_processing_artifacts(image, contrast, rng)
    return np.asarray(image.resize(output_size, Image.Resampling.BICUBIC))


def _add_fading(foreground: Array, rng: LineRng) -> Array:
    """Fade `foreground` in patches or in streaks."""
    noise_scale = rng.choice(((40, 60), (12, 12), (64, 6), (4, 4)))
    fading = rng.uniform(0.05, 0.25) * (1 + rng.sample_noise(foreground.shape, noise_scale))
    return foreground * (1 - fading).clip(0.25, 1)


def _add_halo(foreground: Array, rng: LineRng) -> Array:
    """Add a glow to `foreground`, or the shadow that the digits of a display cast."""
    offset = rng.randint(-3, 3), rng.randint(-3, 3)
    shifted = to_image(255 * np.roll(foreground, offset, axis=(0, 1)))
    halo = to_array(shifted.filter(ImageFilter.BoxBlur(rng.uniform(1, 5)))) / 255
    return np.maximum(foreground, halo * rng.uniform(0.2, 0.6))


def _blur_and_downscale(foreground: Array, max_blur: float, rng: LineRng) -> Array:
    """Defocus `foreground`, reduce it to at most HEIGHT rows, and normalize it to at most 1."""
    y_blur = max_blur * rng.random() ** 1.5
    x_blur = y_blur * rng.uniform(0.7, 1.5)
    blurred = to_image(255 * foreground).filter(ImageFilter.GaussianBlur((x_blur, y_blur)))
    height = (
        STRIP_HEIGHT if rng.sample_bool(0.6) else rng.randint(15 + round(3 * y_blur), STRIP_HEIGHT)
    )
    width = max(round(blurred.width * height / CROP_HEIGHT), 4)
    pixels = to_array(blurred.resize((width, height), Image.Resampling.BILINEAR))
    return pixels / max(pixels.max(), 110)


def _blend_background(darkness: Array, background: Array, contrast: float, rng: LineRng) -> Array:
    """Resize `background` to match `darkness`, and add it behind the text."""
    height, width = darkness.shape
    resized = Image.fromarray(background).resize((width, height), Image.Resampling.BILINEAR)
    strength = rng.uniform(0.5, max(min(70 / contrast, 3), 1.5))
    return darkness + np.asarray(resized) * (1 - 0.8 * darkness) * strength


def _add_glare(darkness: Array, contrast: float, rng: LineRng) -> Array:
    """Vary the gain and the offset of `darkness` across the image, as uneven lighting does."""
    noise_scale = rng.sample_log_uniform(12, 50), rng.sample_log_uniform(15, 80)
    lighting = rng.sample_noise(darkness.shape, noise_scale)
    if rng.sample_bool(0.3):  # Sharpen the edges of the shadows.
        lighting = np.tanh(lighting * rng.sample_log_uniform(1, 8))
    gain = (1 - rng.uniform(0, 0.3) * lighting).clip(0.2, 1.4)
    offset = lighting * rng.uniform(-1, 1) * min(1, 30 / contrast)
    return darkness * gain + offset


def _add_noise(darkness: Array, max_noise: float, rng: LineRng) -> Array:
    """Add per-pixel noise and coarser noise to `darkness`, each of amplitude up to `max_noise`."""
    amplitude = max_noise * rng.random() ** 2
    fine_noise = amplitude * rng.sample_noise(darkness.shape)
    coarse_noise = amplitude * rng.random() * rng.sample_noise(darkness.shape, rng.uniform(1.5, 5))
    return darkness + fine_noise + coarse_noise


def _add_processing_artifacts(image: Image.Image, contrast: float, rng: LineRng) -> Image.Image:
    """Randomly sharpen and JPEG-compress `image`. A low `contrast` limits the compression."""
    if rng.sample_bool(0.1):
        image = image.filter(ImageFilter.UnsharpMask(rng.uniform(1, 2), rng.randint(50, 200), 0))
    if rng.sample_bool(0.35):
        min_quality = 30 if contrast > 50 else 65
        buffer = io.BytesIO()
        image.save(buffer, "JPEG", quality=rng.randint(min_quality, 92))
        image = Image.open(buffer)
    return image
