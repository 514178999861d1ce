"""Read patterns from nested values: JSON documents, and the variables of .npz and .mat files."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from hopcli.core import limits
from hopcli.core.arrays import Array, to_numeric_array
from hopcli.core.errors import HopcliError, emit_warning, prefix_errors
from hopcli.formats.raw import RawPatterns, ReadHints, concatenate_patterns, convert_to_pixels
from hopcli.formats.table_shape import arrange_patterns
from hopcli.formats.text.reader import read_text

# The standard keys for pixel data, in order of precedence.
PATTERN_KEYS = (
    "patterns",
    "results",
    "images",
    "state",
    "bitmap",
    "pixels",
    "data",
    "image",
    "bitmaps",
)
# The rest of a key names its split: x_train pairs with y_train, and trainX with trainY.
LABEL_KEY = re.compile(
    r"(?i:labels?|targets?|class(es)?|^y(?=$|_|tr|te|va)|(?:(?<=_)|(?<=train)|(?<=test))y$)"
)
_PIXEL_KEY = re.compile(r"images?|imgs?|data|patterns?|features|inputs?|pixels|^x|x$", re.I)
# The keys for the label in a record of one pattern, in order of precedence.
_RECORD_LABEL_KEYS = ("label", "y", "digit", "class", "target", "name", "id", "labels")
MIN_BATCH_PIXELS = 5_000  # from this total, the lists in records are converted in one call
_MAX_NON_IMAGE_SIDE = 8  # a (H, W, 3) array with longer sides is taken for a color image


def read_nested(value: Any, hints: ReadHints, depth: int = 0) -> RawPatterns:
    """Read the patterns in `value`, which is `depth` levels below the root of its document.

    `value` is an array, a list of patterns or records, a mapping from labels to patterns, or a
    mapping with pixel data (such as `images`) and its labels.
    """
    if depth > limits.MAX_NESTING_DEPTH:
        raise make_nesting_error()
    if isinstance(value, Mapping):
        return _read_mapping(value, hints, depth + 1)
    if isinstance(value, list) and value:
        if all(isinstance(row, str) for row in value):
            return read_text("\n".join(value), hints)
        if batch := _stack_records(value):
            return _read_labeled(*batch, hints, depth)
        if isinstance(value[0], Mapping | np.ndarray):
            return concatenate_patterns([read_nested(item, hints, depth + 1) for item in value])
    return _read_array(value, hints)


def make_nesting_error() -> HopcliError:
    """Return the error for a document that is nested too deeply."""
    return HopcliError(
        f"nesting exceeds the limit of {limits.MAX_NESTING_DEPTH} levels; give a list of bitmaps"
    )


def _stack_records(records: list[Any]) -> tuple[Array, list[str]] | None:
    """Return the bitmaps of `records` as one array, and their labels, as a fast path.

    Return None unless every record consists of exactly a label and a bitmap.
    """
    first_record = records[0] if type(records[0]) is dict else {}
    pattern_key = next((key for key in first_record if key in PATTERN_KEYS), None)
    if first_record.keys() != {pattern_key, "label"}:
        return None
    bitmap_type = type(first_record[pattern_key])
    if bitmap_type not in (list, np.ndarray) or _get_ndim(first_record[pattern_key]) not in (1, 2):
        return None
    if not all(
        type(record) is dict
        and len(record) == 2
        and type(record.get("label")) in (str, int)
        and type(record.get(pattern_key)) is bitmap_type
        for record in records
    ):
        return None
    try:
        bitmaps = np.array([record[pattern_key] for record in records])
    except ValueError:  # the shapes differ
        return None
    is_batch = bitmaps.dtype.kind == "i" and bitmaps.size >= MIN_BATCH_PIXELS and len(bitmaps) > 1
    if bitmap_type is list and not (is_batch and bitmaps.min() >= -1 and bitmaps.max() <= 1):
        return None
    return bitmaps, [str(record["label"]) for record in records]


def _read_mapping(mapping: Mapping[str, Any], hints: ReadHints, depth: int) -> RawPatterns:
    """Read pixel data paired with labels, else a standard key, else every item under its key."""
    containers = {key: item for key, item in mapping.items() if _is_container(item)}
    if not hints.shape and type(mapping.get("width")) is type(mapping.get("height")) is int:
        hints = replace(hints, shape=(max(mapping["height"], 1), max(mapping["width"], 1)))

    pattern_key = next((key for key in PATTERN_KEYS if key in mapping), None)
    labels_by_key = {
        key: labels
        for key in containers
        if (labels := _find_paired_labels(key, containers)) is not None
        and (key == pattern_key or key not in PATTERN_KEYS)
    }
    label_key = next(
        (key for key in _RECORD_LABEL_KEYS if key in mapping and key not in containers), None
    )
    if pattern_key is None and len(containers) == 1 < len(mapping):
        ((key, item),) = containers.items()
        if label_key or _get_ndim(item) > 2:
            pattern_key = key  # the other items are its metadata, so this key is not a label

    if pattern_key is not None and len(labels_by_key) < 2:
        item = mapping[pattern_key]
        labels = labels_by_key.get(pattern_key) or _get_record_labels(mapping, label_key, item)
        return _read_labeled(item, labels, hints, depth, is_single=pattern_key == "state")
    if len(labels_by_key) > 1:
        splits = " and ".join(f"{key} ({len(labels):,})" for key, labels in labels_by_key.items())
        emit_warning(f"{splits} are all read, in that order; choose among them with `select`.")
    if labels_by_key:
        batches = [
            _read_labeled(mapping[key], labels, hints, depth)
            for key, labels in labels_by_key.items()
        ]
    else:
        items = (containers or mapping).items()
        batches = [_read_named_item(name, item, hints, depth) for name, item in items]
    return concatenate_patterns(batches)


def _get_record_labels(record: Mapping[str, Any], label_key: str | None, pixels: Any) -> list[str]:
    """Return the one label of `pixels` in `record` as a list, or [] if there is none."""
    if label_key is None or record[label_key] is None:
        return []
    if not label_key.startswith("label") and _get_ndim(pixels) >= 3:
        return []  # a key such as `name` describes the whole data set
    return [_format_label(np.array(record[label_key], object).ravel()[0])]


def _get_ndim(item: Any) -> int:
    """Return the dimension count of `item`, going by first elements. A record counts as 2-D."""
    if isinstance(item, list) and item:
        return 1 + _get_ndim(item[0])
    return 2 if isinstance(item, Mapping) else getattr(item, "ndim", 0)


def _is_container(item: Any) -> bool:
    """Return whether `item` is more than a number, a string or a single label."""
    if isinstance(item, np.ndarray):
        return item.size > 1
    if isinstance(item, list):
        return len(item) != 1 or isinstance(item[0], list | Mapping | np.ndarray)
    return isinstance(item, Mapping)


def _find_paired_labels(key: str, containers: Mapping[str, Any]) -> list[str] | None:
    """Return the labels of `containers[key]`: those under a matching key, or the only other one."""
    items = containers[key]
    is_standard_key = key in PATTERN_KEYS
    split_name = "" if is_standard_key else _get_split_name(key, _PIXEL_KEY)
    other_keys = [other_key for other_key in containers if other_key != key]
    matching_keys = [
        other_key
        for other_key in other_keys
        if LABEL_KEY.search(other_key) and _get_split_name(other_key, LABEL_KEY) == split_name
    ]
    # A key that contains "label" takes precedence.
    label_key = min(matching_keys, key=lambda name: "label" not in name.lower(), default=None)
    if isinstance(items, Mapping) or (label_key is None and len(other_keys) != 1):
        return None

    values = containers[label_key or other_keys[0]]
    if not isinstance(values, np.ndarray):
        values = np.array(values, object)
    if label_key and values.ndim == 2 and min(values.shape) > 1:
        is_hot = values == 1 if len(values) == len(items) else (values == 1).T
        values = is_hot.argmax(axis=1) if (is_hot.sum(axis=1) == 1).all() else values  # one-hot
    is_vector = values.size == max(values.shape, default=0)
    if not is_vector:
        return None
    labels = [_format_label(value) for value in values.ravel()]
    if label_key and is_standard_key:
        return labels
    has_label_per_pattern = len(items) == len(labels) > 0 and np.iterable(items[0])
    could_be_pixels = not label_key and set(labels) <= {"-1", "0", "1"}
    return labels if has_label_per_pattern and not could_be_pixels else None


def _get_split_name(key: str, role: re.Pattern[str]) -> str:
    """Return `key` without the part that matches `role`: "train" for x_train and y_train."""
    return role.sub("", key, count=1).strip("_-").lower()


def _read_labeled(
    items: Any, labels: list[str], hints: ReadHints, depth: int, is_single: bool = False
) -> RawPatterns:
    """Read `items` and attach `labels`, if any. `is_single` says that they are one pattern."""
    first_item = items[0] if isinstance(items, list) and items else None
    is_array = not isinstance(items, Mapping) and not isinstance(first_item, str | Mapping)
    if is_array and (labels or is_single):
        raw = _read_array(items, hints, pattern_count=len(labels) or 1)
    else:
        raw = read_nested(items, hints, depth)
    return replace(raw, labels=labels) if labels else raw


def _read_named_item(name: str, item: Any, hints: ReadHints, depth: int) -> RawPatterns:
    """Read `item`, and label its unlabeled patterns `name`."""
    with prefix_errors(repr(name[:40])):
        raw = read_nested(item, hints, depth)
    return replace(raw, labels=[name if label is None else label for label in raw.labels])


def _read_array(value: Any, hints: ReadHints, pattern_count: int | None = None) -> RawPatterns:
    """Read the array-like `value`. `pattern_count` is given where the labels determine it."""
    array = _convert_to_pixel_array(value)
    has_color_axis = array.shape[2:] in ((3,), (4,)) and array.shape[1:] != hints.shape
    if has_color_axis and min(array.shape[:2]) > _MAX_NON_IMAGE_SIDE and array.max() > 1:
        raise HopcliError(
            "this looks like a color image; give it as an image, or convert it to grayscale"
        )
    if array.ndim == 2 and pattern_count == 1:
        array = array[None]
    if array.ndim == 3:
        patterns = arrange_patterns(array, hints, stated_shape=array.shape[1:], is_dataset=True)
    elif pattern_count == len(array):
        flat_patterns = array.reshape(pattern_count, 1, -1)
        patterns = arrange_patterns(flat_patterns, hints, one_per_table=True, is_dataset=True)
    else:
        table = np.atleast_2d(array)
        patterns = arrange_patterns(table[None], hints, one_per_table=pattern_count == 1)
    limits.check_patterns(len(patterns), patterns[0].size)
    return convert_to_pixels(patterns, [None] * len(patterns), hints)


def _convert_to_pixel_array(value: Any) -> Array:
    """Return `value` as a non-empty numeric array of one to three dimensions."""
    with suppress(ValueError):  # `to_numeric_array` reports ragged rows and non-numeric text
        array = np.asarray(value)
        if array.dtype.kind == "U":  # quoted numbers
            array = np.where(array == "?", "nan", array).astype(float)
        value = array
    array = to_numeric_array(value, "the patterns", allow_unknown=True)
    if array.ndim == 4 and 1 in (array.shape[1], array.shape[3]):  # a single color channel
        array = array[:, 0] if array.shape[1] == 1 else array[..., 0]
    if not array.size or not 1 <= array.ndim <= 3:
        raise HopcliError(f"found an array of shape {array.shape}; give a bitmap or a list of them")
    return array


def _format_label(label: Any) -> str:
    """Return `label` as text, decoding bytes and writing 4.0 as 4."""
    if isinstance(label, np.ndarray | np.generic) and label.size == 1:
        label = label.item()
    if isinstance(label, bytes):
        return label.decode(errors="backslashreplace")
    if isinstance(label, float) and label.is_integer():
        label = int(label)
    return str(label)
