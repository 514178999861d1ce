"""Read MATLAB .mat files, whose arrays are column-major and may stack patterns on either axis."""

import io
import math
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from hopcli.core import limits
from hopcli.core.arrays import Array, RandomStream, Shape, format_shape, infer_shape
from hopcli.core.errors import HopcliError, emit_warning, import_extra, report_decode_errors
from hopcli.formats.nested import LABEL_KEY
from hopcli.formats.table_shape import MIN_FLATTENED_SIDE

NOISE_ROUGHNESS = 0.75  # roughness is capped here, so that all noise scores the same
OVERRIDE_RATIO = 0.9  # a layout must be this much smoother than the default one to replace it
UPRIGHT_RATIO = 0.95  # an upright foreground is at most this wide, relative to its height
MAX_SCORED_BITMAPS = 200
MAX_ASPECT_RATIO = 2.2  # anything more elongated is not a plausible bitmap
IMPLAUSIBLE_PENALTY = 2
MIN_FLAT_SIDE = 5  # a row as long as a square of this side may be a flattened bitmap
MIN_FIELD_SIZE = 9  # a smaller array in a struct is a setting, and not a pattern
_BYTES_PER_VALUE = 8


def read_mat(data: bytes, shape: Shape | None) -> dict[str, Any]:
    """Return the variables in the MAT file `data` that can be patterns or labels.

    Scalars, strings and objects are dropped. `shape` is the expected pattern shape, if known.
    """
    scipy_io = import_extra("scipy.io", "matlab")
    if data.startswith(b"MATLAB 7.3"):
        raise HopcliError("MAT files of version 7.3 are unsupported; save it with the -v7 option")
    with report_decode_errors("MAT file"):
        with suppress(TypeError):  # SciPy cannot report the size of an object, such as a string
            declarations = scipy_io.whosmat(io.BytesIO(data))
            declared_bytes = _BYTES_PER_VALUE * sum(math.prod(size) for _, size, _ in declarations)
            limits.check_limit(
                declared_bytes, 2 * limits.MAX_FILE_BYTES, "decompressed bytes", "split the file"
            )
        return _convert_variables(scipy_io.loadmat(io.BytesIO(data), spmatrix=False), shape)


def _convert_variables(
    variables: Mapping[str, Any], shape: Shape | None, min_size: int = 2
) -> dict[str, Any]:
    """Return the labels, and the patterns of `min_size` values or more, among `variables`."""
    converted: dict[str, Any] = {}
    label_sizes = [np.shape(variables[name]) for name in variables if LABEL_KEY.search(name)]
    for name, value in variables.items():
        value = value.toarray() if hasattr(value, "toarray") else value  # a sparse matrix
        # `mapping` is EMNIST's table of character codes.
        if type(value) is not np.ndarray or name.startswith("__") or name == "mapping":
            continue
        has_label_name = LABEL_KEY.search(name)
        if value.dtype.names:  # a struct, or an array of them
            fields = (dict(zip(value.dtype.names, item, strict=True)) for item in value.ravel("F"))
            records = [_convert_variables(record, shape, MIN_FIELD_SIZE) for record in fields]
            if any(not LABEL_KEY.search(key) for record in records for key in record):
                converted[name] = records if len(records) > 1 else records[0]
        elif value.dtype.kind == "O":  # a cell array
            cells = ["".join(cell) if cell.dtype.kind == "U" else cell for cell in value.ravel("F")]
            cell_shapes = {np.shape(cell) for cell in cells}  # that of a string is ()
            if not has_label_name and len(cell_shapes) == 1 and 1 in min(cell_shapes):
                rows = np.reshape(cells, (len(cells), -1))
                is_flattened = min(shape or infer_shape(rows.shape[1])) >= (
                    2 if shape else MIN_FLATTENED_SIDE
                )
                converted[name] = _resolve_row_order(name, rows, shape) if is_flattened else cells
            elif has_label_name or () not in cell_shapes:
                converted[name] = cells
        elif has_label_name and _is_vector_or_one_hot(value):
            converted[name] = np.char.strip(value) if value.dtype.kind == "U" else value
        elif name == "images" and "writers" in variables:  # EMNIST, whose order is known
            converted[name] = value.reshape(len(value), *infer_shape(value.shape[1]), order="F")
        elif value.dtype.kind in "biuf" and value.size >= min_size:
            has_row_labels = value.ndim == 2 and any(1 < len(value) in size for size in label_sizes)
            resolve = _resolve_row_order if has_row_labels else _resolve_layout
            converted[name] = resolve(name, value, shape)
    return converted


def _is_vector_or_one_hot(array: Array) -> bool:
    """Return whether `array` has the form of a label vector or of a one-hot matrix."""
    if array.ndim > 2:
        return False
    return min(array.shape) == 1 or array.ndim == 1 or array.sum() in array.shape


def _resolve_layout(name: str, array: Array, shape: Shape | None) -> Array:
    """Return the variable `name` as (P, rows, columns), or unchanged if no layout applies.

    If the size of `array` allows two layouts, choose the one with the smoother bitmaps and name
    it in a warning. Layouts that give the expected `shape` take precedence.
    """
    if array.ndim == 4 and array.shape[2] == 1:  # a single color channel
        array = array[:, :, 0]
    layouts = _list_layouts(array, shape)
    if not layouts:
        is_flat = array.ndim == 2 and array.shape != shape and len(array) != array.shape[1]
        return _resolve_row_order(name, array, shape) if is_flat else array
    matching = {
        layout: bitmaps for layout, bitmaps in layouts.items() if bitmaps.shape[1:] == shape
    }
    layouts = matching or layouts

    roughness = {layout: _measure_roughness(bitmaps) for layout, bitmaps in layouts.items()}
    default_layout = next(iter(roughness))
    best_layout = min(roughness, key=roughness.__getitem__)
    is_glyph_stack = _is_glyph_stack(array)
    if is_glyph_stack or roughness[best_layout] > OVERRIDE_RATIO * roughness[default_layout]:
        best_layout = default_layout
    if array.ndim == 2 or (len(layouts) > 1 and not is_glyph_stack):
        emit_warning(
            f"{name!r}, {format_shape(array.shape)}, is read as {best_layout}. "
            "If that is wrong, save a cell array."
        )
    if best_layout.startswith("rows"):
        array = _resolve_row_order(name, array, shape)
        return array.reshape(layouts[best_layout].shape)
    return layouts[best_layout]


def _resolve_row_order(name: str, array: Array, shape: Shape | None) -> Array:
    """Return the (P, N) `array` with each bitmap flattened by rows, or raise if that is unknown.

    The wrong order scrambles an oblong bitmap, and transposes a square one, whose foreground is
    expected to be taller than wide.
    """
    row_count, column_count = shape or infer_shape(array.shape[1])
    if array.shape[1] != row_count * column_count or row_count < (2 if shape else MIN_FLAT_SIDE):
        return array
    orders = [array.reshape(-1, row_count, column_count, order=order) for order in ("C", "F")]
    is_square = row_count == column_count
    scores = [*map(_measure_mean_width if is_square else _measure_roughness, orders)]
    max_ratio = UPRIGHT_RATIO if is_square else OVERRIDE_RATIO
    if min(scores) < max_ratio * max(scores) or (orders[0] == orders[1]).all():
        if is_square:
            emit_warning(f"The bitmaps in {name!r} are read so that they are taller than wide.")
        return orders[np.argmin(scores)].reshape(array.shape)
    raise HopcliError(
        f"the pixel order in the rows of {name!r} is ambiguous; save "
        f"reshape({name}', {row_count}, {column_count}, []) if each is X(:)', "
        f"or else permute(reshape({name}', {column_count}, {row_count}, []), [2 1 3])"
    )


def _measure_mean_width(bitmaps: Array) -> float:
    """Return the mean width of the foreground's bounding box in (P, rows, columns) `bitmaps`."""
    sample = bitmaps[:: len(bitmaps) // MAX_SCORED_BITMAPS + 1].astype(float)
    is_used = (sample > (np.nanmin(sample) + np.nanmax(sample)) / 2).any(axis=1)
    return float(is_used.shape[1] - (is_used.argmax(1) + is_used[:, ::-1].argmax(1)).mean())


def _list_layouts(array: Array, shape: Shape | None) -> dict[str, Array]:
    """Return the possible (P, rows, columns) forms of `array` by name, the most likely first."""
    layouts = {}
    if array.ndim == 3:
        layouts = {"(rows, columns, P)": np.moveaxis(array, 2, 0), "(P, rows, columns)": array}
        if array.shape[0] != array.shape[1] == array.shape[2]:
            layouts = dict(reversed(layouts.items()))
    elif array.ndim == 2 and array.shape != shape:
        height, width = array.shape
        row_count, column_count = shape or infer_shape(height)
        columns_fit_patterns = height == row_count * column_count and row_count > 1
        if columns_fit_patterns and (shape or not 0.5 < width / height < 2):
            if width in (column_count, height):
                layouts["rows, pattern after pattern"] = array.reshape(-1, row_count, column_count)
            transposed_bitmaps = array.T.reshape(-1, column_count, row_count)
            layouts["a column for each X(:)"] = transposed_bitmaps.swapaxes(1, 2)
    return layouts


def _is_glyph_stack(array: Array) -> bool:
    """Return whether only MATLAB's (rows, columns, P) order gives `array` a glyph's proportions."""
    if array.ndim != 3:
        return False
    row_count, column_count, pattern_count = array.shape
    return column_count <= row_count <= 3 * column_count and column_count != pattern_count


def _measure_roughness(bitmaps: Array) -> float:
    """Score (P, rows, columns) `bitmaps`; the correct layout tends to have the lowest score.

    The score is the mean absolute difference of adjacent pixels over that of random pairs,
    plus a penalty for blank bitmaps, which are usually a margin mistaken for a pattern.
    """
    sample = bitmaps[:MAX_SCORED_BITMAPS].astype(float)
    if max(sample.shape[1:]) > MAX_ASPECT_RATIO * min(sample.shape[1:]):
        return IMPLAUSIBLE_PENALTY
    adjacent_difference = np.inf
    if sample[0].size > 3:
        axis_differences = [np.abs(np.diff(sample, axis=axis)).mean() for axis in (1, 2)]
        adjacent_difference = np.mean(axis_differences)
    pixels = sample.ravel()
    random_difference = np.abs(
        pixels - RandomStream.SAMPLES.create_rng(0).permutation(pixels)
    ).mean()
    roughness = float(adjacent_difference / (random_difference or 1))
    blank_fraction = float((np.ptp(sample, axis=(1, 2)) == 0).mean())
    return min(roughness, NOISE_ROUGHNESS) + IMPLAUSIBLE_PENALTY * blank_fraction
