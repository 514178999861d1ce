"""Sample images when no model fixes their shape, by inferring the grid of cells in each."""

from collections import Counter
from collections.abc import Iterable, Mapping

from hopcli.api.preprocessing import sample_patterns
from hopcli.core.arrays import Shape, get_border_pixels
from hopcli.core.errors import emit_warning
from hopcli.core.patterns import Patterns
from hopcli.formats.raw import RawPatterns
from hopcli.imaging.pixel_grid import GridSampler


def sample_without_model(
    files: Iterable[RawPatterns], shape: Shape | None, ink: str | None, strict: bool
) -> list[Patterns]:
    """Return the patterns of each of `files`. Without `shape`, an image's grid is inferred.

    With `strict`, images must keep their foreground, and those of one size get one shape.
    """
    file_patterns: list[Patterns] = []
    image_sizes: dict[int, Shape] = {}  # by file index
    upscaled_images: dict[int, RawPatterns] = {}  # those with cells of more than one pixel
    border_sum = 0  # positive if most border pixels are foreground
    for index, raw in enumerate(files):
        grid = shape or raw.shape
        if raw.kind == "image" and not shape:
            image = GridSampler(raw.values[0])
            grid = image.detect_grid()
            image_sizes[index] = raw.shape
            if grid != raw.shape and image.matches_grid(grid):
                upscaled_images[index] = raw
        patterns = sample_patterns(raw, grid, ink, keep_foreground=strict and not shape)
        file_patterns.append(patterns)
        if raw.kind == "image":
            border_sum += int(get_border_pixels(patterns.pixels).sum())
    if border_sum > 0 and ink is None:
        emit_warning("The images have dark borders. If their foreground is light, add `ink=light`.")
    _refine_grids(file_patterns, upscaled_images, ink)
    if strict:
        _discard_conflicting_grids(file_patterns, upscaled_images, image_sizes, ink)
    return file_patterns


def _refine_grids(
    file_patterns: list[Patterns], upscaled_images: Mapping[int, RawPatterns], ink: str | None
) -> None:
    """Resample each of `upscaled_images` in the finest shape of `file_patterns` that it fits.

    Inference returns the coarsest grid of an image, which can be coarser than its true grid.
    """
    finest_first = sorted({patterns.shape for patterns in file_patterns}, reverse=True)
    for index, raw in upscaled_images.items():
        rows, columns = file_patterns[index].shape
        finer_grids = [
            (finer_rows, finer_columns)
            for finer_rows, finer_columns in finest_first
            if finer_rows > rows and finer_rows * columns == finer_columns * rows
        ]
        if not finer_grids:
            continue
        image = GridSampler(raw.values[0])
        if grid := next(filter(image.matches_grid, finer_grids), None):
            file_patterns[index] = sample_patterns(raw, grid, ink)


def _discard_conflicting_grids(
    file_patterns: list[Patterns],
    upscaled_images: Mapping[int, RawPatterns],
    image_sizes: Mapping[int, Shape],
    ink: str | None,
) -> None:
    """Resample `upscaled_images` without a grid where images of one size disagree about it.

    A freehand drawing can fit a grid by coincidence.
    """
    size_grid_pairs = {(size, file_patterns[index].shape) for index, size in image_sizes.items()}
    grid_counts = Counter(size for size, _ in size_grid_pairs)
    for index, raw in upscaled_images.items():
        if grid_counts[raw.shape] > 1:
            shape = GridSampler(raw.values[0]).fallback_shape
            file_patterns[index] = sample_patterns(raw, shape, ink, keep_foreground=True)
