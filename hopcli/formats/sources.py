"""Resolve the INPUT arguments of every command to sources, and read those as raw patterns."""

import glob
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from hopcli.core import limits
from hopcli.core.arrays import Array
from hopcli.core.errors import HopcliError, prefix_errors
from hopcli.core.patterns import Patterns
from hopcli.core.validation import validate_path
from hopcli.formats import binary
from hopcli.formats.binary import IMAGE_SIGNATURE
from hopcli.formats.files import STDIN_ARGUMENT, read_bytes, read_text_file
from hopcli.formats.generated import generate_random_patterns, is_random_spec
from hopcli.formats.labels import get_stem, infer_path_labels
from hopcli.formats.raw import RawPatterns, ReadHints
from hopcli.formats.text.reader import decode_text, normalize_typography
lazy from hopcli.formats.contact_sheet import read_contact_sheet
lazy from hopcli.formats.images import decode_grayscale, open_image
lazy from hopcli.formats.json_reader import read_json_or_text
lazy from hopcli.formats.matlab import read_mat
lazy from hopcli.formats.nested import read_nested

BUILTIN_PREFIX = "builtin:"
IN_MEMORY_NAME = "input"  # the source name of an array or an image that has no file
PACKAGE_DIRECTORY = Path(__file__).parent.parent
MODEL_HEADER_KEY = "hopcli"  # an .npz file with this member is a model

IMAGE_SUFFIXES = ".png .jpg .jpeg .gif .bmp .tif .tiff .webp .avif .pbm .pgm .ppm".split()  # noqa: SIM905
_DATA_SUFFIXES = (*IMAGE_SUFFIXES, ".csv", ".npy")
# Directory entries that are never patterns: hidden files, backups, documentation and metadata.
_IGNORED_NAME = re.compile(
    r"[.~].*|.*~|#.*#|.*\.(bak|old|orig|save|asv)(\.\d+)?"
    r"|(.*\.)?(readme|licen[sc]e)(\.(txt|rst|html?|pdf))?|.*\.md|thumbs\.db|desktop\.ini"
    r"|__macosx|thumbnails?|.*labels[-.]idx[12].*|emnist.*mapping\.txt",
    re.I | re.S,
)
# Directory entries that are skipped only if they cannot be read as patterns.
_OPTIONAL_NAME = re.compile(r"(readme|licen[sc]e)[._-].*", re.I)
# The names under which EMNIST is published, as IDX and as CSV, with transposed gray images.
_EMNIST_NAME = re.compile(r"emnist-(balanced|by\w+|digits|letters|mnist)-(train|test)(-images|\.)")

type ErrorHandler = Callable[[HopcliError], None]


@dataclass(frozen=True, eq=False)
class Source:
    """One file, stream or in-memory object to read patterns from."""

    name: str  # as shown to users
    path: Path | None  # None for standard input and for in-memory content
    depth: int = 0  # 0 for an input, 1 for a file in an input directory, and so on
    label: str | None = None  # inferred from `path`
    is_optional: bool = False  # whether it is skipped if it contains no patterns
    content: Any = None  # Patterns, an array, a Pillow image, or a random:P specification


@contextmanager
def report_errors(on_error: ErrorHandler | None) -> Iterator[None]:
    """Pass a `HopcliError` from the block to `on_error`, or re-raise it if that is None."""
    try:
        yield
    except HopcliError as error:
        if on_error is None:
            raise
        on_error(error)


def read_sources(
    sources: Sequence[Source], hints: ReadHints, on_error: ErrorHandler | None = None
) -> Iterator[RawPatterns]:
    """Yield the labeled patterns of each of `sources`.

    An unreadable source raises, unless `on_error` is given: then that receives the error and
    the remaining sources are read. Exceeding the limit on the total size always raises.
    """
    pattern_count = 0
    pixel_count = 0
    for source in sources:
        raw = None
        handler = _ignore_error if source.is_optional else on_error
        with report_errors(handler), prefix_errors(source.name):
            raw = _add_labels_and_sources(_read_source(source, hints), source)
        if raw is None:
            continue
        pattern_count += len(raw)
        if raw.kind != "image":
            pixel_count += raw.values.size
        limits.check_patterns(pattern_count, pixel_count // pattern_count)
        yield raw.apply_polarity(hints.ink)


def find_sources(inputs: Iterable[Any], infer_labels: bool = True) -> list[Source]:
    """Return the sources in `inputs`, with the files of each directory in natural order.

    If `infer_labels` is true, each source gets the label that its path implies.
    """
    sources = [source for argument in inputs for source in _resolve_input(argument)]
    if not infer_labels:
        return sources
    labels = infer_path_labels({source.path: source.depth for source in sources if source.path})
    return [
        replace(source, label=labels.get(source.path)) if source.path else source
        for source in sources
    ]


def read_normalized_text(name: str, max_bytes: int = limits.MAX_FILE_BYTES) -> str:
    """Return the text of the file `name` ("-" is stdin), with ASCII minus signs and spaces."""
    return normalize_typography(read_text_file(name, max_bytes))


def _ignore_error(error: HopcliError) -> None:
    """Discard `error`."""


def _resolve_input(argument: Any) -> list[Source]:
    """Return the sources for `argument`, which is a name, a path or an in-memory object."""
    if not isinstance(argument, str | os.PathLike):
        return [Source(IN_MEMORY_NAME, None, content=np.empty(0) if argument is None else argument)]
    name = validate_path("input", argument)
    if name == STDIN_ARGUMENT:
        return [Source("stdin", None)]
    if is_random_spec(name):
        return [Source(name, None, content=name)]
    with prefix_errors(name):
        path = _resolve_builtin_path(name) if name.startswith(BUILTIN_PREFIX) else Path(name)
        if not os.path.isdir(path):
            return [Source(name, path)]
        sources = list(_walk_directory(path, name.rstrip("/"), ancestors=()))
        if not sources:
            raise HopcliError("this directory contains no patterns or images; add some to it")
        return sources


def _resolve_builtin_path(name: str) -> Path:
    """Return the directory or file that `name` (builtin:SET or builtin:SET/LABEL) refers to."""
    directories = {path.name: path for path in sorted((PACKAGE_DIRECTORY / "patterns").iterdir())}
    set_name, _, label = name.removeprefix(BUILTIN_PREFIX).partition("/")
    if set_name not in directories:
        choices = ", ".join(BUILTIN_PREFIX + key for key in directories)
        raise HopcliError(f"no such set; choose from {choices}")
    if not label:
        return directories[set_name]
    files = {path.stem: path for path in sorted(directories[set_name].iterdir())}
    if label.upper() not in files:
        raise HopcliError(f"no such pattern; choose from {' '.join(files)}")
    return files[label.upper()]


def _walk_directory(directory: Path, name: str, ancestors: tuple[Path, ...]) -> Iterator[Source]:
    """Yield the files under `directory`, which is shown as `name` and lies below `ancestors`."""
    limits.check_limit(
        len(ancestors), limits.MAX_NESTING_DEPTH, "levels of directories", "name the inner ones"
    )
    resolved_directory = directory.resolve()
    if resolved_directory in ancestors:
        raise HopcliError(f"{name} links to a directory that contains it; remove the link")
    for path in sorted(directory.iterdir(), key=_make_natural_sort_key):
        if _IGNORED_NAME.fullmatch(path.name):
            continue
        entry_name = f"{name}/{path.stem if name.startswith(BUILTIN_PREFIX) else path.name}"
        if path.is_dir():
            yield from _walk_directory(path, entry_name, (*ancestors, resolved_directory))
        elif path.is_file() or not path.exists():  # a broken link is reported when it is read
            is_optional = (
                bool(_OPTIONAL_NAME.fullmatch(path.name))
                and path.suffix.lower() not in _DATA_SUFFIXES
            )
            yield Source(entry_name, path, depth=len(ancestors) + 1, is_optional=is_optional)
        else:
            raise HopcliError(f"{entry_name} is not a regular file; move it out of the directory")


def _make_natural_sort_key(path: Path) -> tuple[list[str | int], list[str | int]]:
    """Return a key for the name of `path` that sorts 2 before 10, and `a` before `a-2`."""

    def split_integers(text: str) -> list[str | int]:
        tokens = re.split(r"(\d+)", text)  # the integers are at the odd indices
        return [int(token) if index % 2 else token for index, token in enumerate(tokens)]

    return split_integers(path.stem.casefold()), split_integers(path.name)


def _read_source(source: Source, hints: ReadHints) -> RawPatterns:
    """Read the patterns in `source`, with only the labels that it contains."""
    content = source.content
    if content is None:
        return _read_file(source.path, hints)
    if isinstance(content, str):
        return generate_random_patterns(content, hints.shape, hints.seed)
    if hasattr(content, "getpixel"):  # a Pillow image, detected without importing Pillow
        return _read_image(content, hints)
    if isinstance(content, Patterns):
        return _read_patterns(content, hints)
    return read_nested(content, hints)


def _read_file(path: Path | None, hints: ReadHints) -> RawPatterns:
    """Read `path`, detecting the format from its content because suffixes are often wrong."""
    data = read_bytes(path)
    if not data or data.isspace():
        raise HopcliError("it is empty; give rows of 1 and -1, or an image")
    if IMAGE_SIGNATURE.match(data):
        return _read_image(data, hints)
    if data.startswith(binary.NPY_SIGNATURE):
        return read_nested(binary.read_npy(data), hints)
    if data.startswith(binary.ZIP_SIGNATURE):
        arrays = binary.read_npz(data)
        if MODEL_HEADER_KEY in arrays:
            raise HopcliError("this is a model, not a pattern; pass it as the `model`")
        is_unnamed_array = arrays.keys() == {"arr_0"}
        return read_nested(arrays["arr_0"] if is_unnamed_array else arrays, hints)
    if binary.MAT_SIGNATURE.match(data):
        variables = read_mat(data, None if hints.allow_dataset_shape else hints.shape)
        return read_nested(variables, hints)
    if is_idx := binary.IDX_SIGNATURE.match(data):
        raw = read_nested(_read_idx_dataset(data, path), hints)
    else:
        raw = read_json_or_text(decode_text(data), hints)
    is_emnist = path and _EMNIST_NAME.match(path.name) and (is_idx or raw.kind == "grayscale")
    return replace(raw, values=raw.values.swapaxes(1, 2)) if is_emnist else raw


def _read_image(content: Any, hints: ReadHints) -> RawPatterns:
    """Read `content`, a file's bytes or a Pillow image, as a contact sheet or as one image."""
    image = open_image(content)
    sheet = read_contact_sheet(image, content) if isinstance(content, bytes) else None
    if not sheet:
        return RawPatterns("image", decode_grayscale(image)[None], [None])
    raw = _read_patterns(Patterns.from_pixels(sheet.values), hints)
    return replace(raw, labels=sheet.labels, sources=())


def _read_patterns(patterns: Patterns, hints: ReadHints) -> RawPatterns:
    """Convert in-memory `patterns`, checking their shape against `hints`."""
    if patterns.pixels.dtype.kind != "f":
        hints = replace(hints, keep_real_values="never")
    raw = read_nested(patterns.pixels_with_nan, hints)
    kind = "fitted" if patterns.fitted else raw.kind
    return replace(raw, kind=kind, labels=patterns.labels, sources=patterns.sources)


def _read_idx_dataset(data: bytes, path: Path | None) -> dict[str, Array]:
    """Return the images in `data`, and the labels in the `labels-idx` sibling of `path`, if any."""
    dataset = {"images": binary.read_idx(data)}
    if path is None or "images" not in path.name:
        return dataset
    prefix = path.name.rpartition("images")[0]
    labels_path = min(path.parent.glob(f"{glob.escape(prefix)}labels[-.]idx*"), default=None)
    if labels_path:
        with prefix_errors(labels_path.name):
            labels = binary.read_idx(read_bytes(labels_path))
        dataset["labels"] = labels.reshape(len(labels), -1)[:, 0]  # QMNIST has further columns
    return dataset


def _add_labels_and_sources(raw: RawPatterns, source: Source) -> RawPatterns:
    """Fill in the source names and missing labels of `raw`."""
    stem = get_stem(source.path) if source.path else source.name
    has_several = len(raw) > 1
    labels = [
        label or source.label or (f"{stem}-{number}" if has_several else stem)
        for number, label in enumerate(raw.labels, 1)
    ]
    limits.check_limit(
        max(map(len, labels)), limits.MAX_LABEL_LENGTH, "characters in a label", "shorten it"
    )
    if raw.sources:
        source_names = raw.sources
    elif has_several:
        source_names = [f"{source.name}#{number}" for number in range(1, len(raw) + 1)]
    else:
        source_names = [source.name]
    return replace(raw, labels=labels, source=source.name, sources=source_names)
