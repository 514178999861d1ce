"""Separate the foreground from the background, for either polarity and under uneven lighting.

Every function takes a (B, H, W) batch and processes each image independently.
"""

import numpy as np

from hopcli.core.arrays import Array, flatten_bitmaps, get_border_pixels
from hopcli.imaging.filters import convolve_binomial
from hopcli.imaging.morphology import apply_opening
from hopcli.imaging.polarity import has_light_foreground

MIN_PHOTO_SIDE = 16  # pixels; a smaller image is all digit, and shows neither lighting nor noise
MIN_DENOISED_SIDE = 48  # pixels; a smaller image has too few to average out noise
# Window sizes as fractions of the long side. Every stroke is narrower than the first.
WINDOW_FRACTIONS = (0.6, 0.3, 0.18, 0.11, 0.06)
MIN_WINDOW_SIZE = 9  # pixels; MIN_PHOTO_SIDE keeps the first window above it
MAX_SHADOW_GRADIENT = 0.75  # at a shadow's edge, as a fraction of the foreground's gradient
GAIN_OFFSET = 48  # keeps the noise in a deep shadow from being amplified into foreground
NOISE_PEAK_RATIO = 9  # noise peaks at about this multiple of the mean of the smallest differences
MIN_NOISE_LEVEL = 6  # gray levels; compression leaves this much
MAX_NOISE_LEVEL = 40  # gray levels; anything stronger is detail


def compute_contrast(images: Array, ink: str | None) -> tuple[Array, Array]:
    """Return each pixel's contrast with its background (a top-hat transform), and the noise.

    `images` is (B, H, W) uint8. `ink` is "dark", "light", or None to detect each image's polarity.
    The contrast is (B, H, W) uint8, and the noise levels are (B,), in the same units.
    """
    is_light = has_light_foreground(images) if ink is None else np.full(len(images), ink == "light")
    images = np.where(is_light[:, None, None], images, ~images)
    contrast = images - images.min(axis=(1, 2), keepdims=True)
    noise_levels = np.zeros(len(images))
    is_photo = ~_has_flat_background(contrast)
    if is_photo.any():
        denoised = _reduce_noise(images[is_photo])
        contrast[is_photo], noise_levels[is_photo] = _subtract_background(denoised)
    return contrast, noise_levels.clip(MIN_NOISE_LEVEL, MAX_NOISE_LEVEL)


def _has_flat_background(contrast: Array) -> Array:
    """Return which images are tiny or two-tone, or have one background level all around."""
    is_background = contrast == 0
    is_peak = contrast == contrast.max(axis=(1, 2), keepdims=True)
    is_two_tone = (is_background | is_peak).all(axis=(1, 2))
    has_clean_border = get_border_pixels(is_background).all(axis=1)
    is_mostly_background = 2 * flatten_bitmaps(is_background).sum(axis=1) > is_background[0].size
    is_tiny = max(contrast.shape[1:]) < MIN_PHOTO_SIDE or min(contrast.shape[1:]) < 3
    return is_two_tone | (has_clean_border & is_mostly_background) | is_tiny


def _reduce_noise(images: Array) -> Array:
    """Return `images` as int16, after a 3x3 binomial blur if they are large enough."""
    values = images.astype(np.int16)
    if max(images.shape[1:]) < MIN_DENOISED_SIDE:
        return values
    padded = np.pad(values, ((0, 0), (1, 1), (1, 1)), mode="edge")
    return (convolve_binomial(convolve_binomial(padded, axis=1), axis=2) + 8) // 16


def _subtract_background(images: Array) -> tuple[Array, Array]:
    """Return the light foreground's contrast, amplified in shadows, and the (B,) noise levels."""
    vertical_ramp = _estimate_lighting_ramp(images)
    horizontal_ramp = _estimate_lighting_ramp(images.swapaxes(1, 2)).swapaxes(1, 2)
    detrended = images - vertical_ramp - horizontal_ramp
    contrast = detrended - _estimate_background(detrended)
    gain = np.float32(255 + GAIN_OFFSET) / (255 + GAIN_OFFSET - (images - contrast))
    contrast = np.minimum(contrast * gain, 255).astype(np.int16)

    # An opening follows the background's local minima, so it leaves a positive offset.
    offset = _select_lowest_third(contrast)[:, -1, None, None]
    # The mixed second difference is zero on horizontal and vertical ruled lines.
    vertical_differences = contrast[:, 2:] - contrast[:, :-2]
    mixed_differences = np.abs(vertical_differences[:, :, 2:] - vertical_differences[:, :, :-2])
    noise_levels = NOISE_PEAK_RATIO * _select_lowest_third(mixed_differences).mean(axis=1)
    return np.maximum(contrast - offset, 0), noise_levels


def _select_lowest_third(images: Array) -> Array:
    """Return each image's lowest values, sorted. They are background even in a tight crop."""
    return np.sort(flatten_bitmaps(images), axis=1)[:, : images[0].size // 3 + 1]


def _estimate_lighting_ramp(images: Array) -> Array:
    """Return the (B, H, 1) vertical lighting trend, whose light end resembles foreground."""
    height = images.shape[1]
    lag = max(height // 6, 1)
    differences = (images[:, lag:] - images[:, :-lag])[:, ::2, ::2]
    slopes = np.median(flatten_bitmaps(differences), axis=1) / lag
    row_offsets = np.arange(height)[:, None] - height / 2
    return np.rint(slopes[:, None, None] * row_offsets).astype(np.int16)


def _estimate_background(images: Array) -> Array:
    """Return `images` with their light strokes removed by a morphological opening.

    A small window follows shadows best but takes thick strokes for background. So it is used only
    if what it adds to the background resembles a shadow: soft-edged, and reaching the border.
    """
    window_sizes = [fraction * max(images.shape[1:]) for fraction in WINDOW_FRACTIONS]
    coarsest, *finer_estimates = (
        apply_opening(images, int(size / 2)) for size in window_sizes if size >= MIN_WINDOW_SIZE
    )
    background = coarsest.copy()
    gradient_limit = MAX_SHADOW_GRADIENT * _compute_max_gradient(images - coarsest)
    for estimate in finer_estimates:
        added = estimate - coarsest
        border_peak = get_border_pixels(added).max(axis=1)
        reaches_border = 2 * border_peak >= flatten_bitmaps(added).max(axis=1)
        is_shadow = reaches_border & (_compute_max_gradient(added) < gradient_limit)
        background[is_shadow] = estimate[is_shadow]
    return background


def _compute_max_gradient(images: Array) -> Array:
    """Return each image's largest vertical or horizontal difference over two pixels."""
    vertical = np.abs(images[:, 2:] - images[:, :-2]).max(axis=(1, 2))
    horizontal = np.abs(images[:, :, 2:] - images[:, :, :-2]).max(axis=(1, 2))
    return np.maximum(vertical, horizontal)
