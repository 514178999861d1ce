"""Read and write model files: .npz archives without pickle, as docs/formats.md describes."""

import json
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hopcli.core import limits
from hopcli.core.arrays import Array, to_bipolar, to_numeric_array
from hopcli.core.errors import HopcliError, check_choice, prefix_errors, report_decode_errors
from hopcli.core.patterns import Patterns
from hopcli.core.version import VERSION
from hopcli.formats.atomic import open_atomic
from hopcli.formats.binary import read_npy, read_npz
from hopcli.formats.files import read_bytes
from hopcli.formats.migrations import MIGRATIONS
from hopcli.formats.sources import BUILTIN_PREFIX, MODEL_HEADER_KEY, PACKAGE_DIRECTORY

FORMAT_VERSION = len(MIGRATIONS) + 1
DIGITS_MODEL = f"{BUILTIN_PREFIX}digits"
READER_MODEL = f"{BUILTIN_PREFIX}reader"
NUMBERS_MODEL = f"{BUILTIN_PREFIX}numbers"
NUMBER_MODEL_KIND = "numbers"  # the header's `kind` for the models that `ocr` takes
NETWORK_MODEL_KIND = "network"  # what `read_model_kind` returns for all other models
LAYER_KEYS = ("patterns", "targets")
MAX_COMPRESSED_BYTES = 2**23  # a larger model would take longer to compress than to train
MAX_QUANTIZED = 2**15  # the limit on the values of the models that compute in float32
_HEADER_FILE_NAME = f"{MODEL_HEADER_KEY}.npy"


class ModelKindError(HopcliError):
    """The model file is valid, but the command does not accept its kind of model."""


@dataclass(frozen=True)
class ModelArchive:
    """The content of a model file."""

    header: dict[str, Any]
    arrays: dict[str, Array]
    layers: list[Patterns]  # the stored patterns, then the targets of a bidirectional memory

    @property
    def is_number_model(self) -> bool:
        """Whether this is a model for `ocr`, as opposed to a network for `recall`."""
        return self.header.get("kind") == NUMBER_MODEL_KIND

    def get_array(self, name: str, shape: tuple[int, ...]) -> Array:
        """Return the numeric array `name`, which must have `shape`, where -1 matches any size."""
        array = self.arrays[name]
        has_expected_shape = array.ndim == len(shape) and all(
            expected in (-1, actual) for expected, actual in zip(shape, array.shape, strict=True)
        )
        if not has_expected_shape:
            raise HopcliError(f"its {name} do not match its patterns")
        array = to_numeric_array(array, f"its {name}")
        is_quantized = self.header["kind"] in ("fitted", NUMBER_MODEL_KIND)
        if is_quantized and not -MAX_QUANTIZED <= array.min() <= array.max() <= MAX_QUANTIZED:
            raise HopcliError(f"its {name} are out of range")
        return array


def write_model(archive: ModelArchive, path: Path) -> None:
    """Write `archive` to `path` atomically. The same model always gives the same bytes."""
    header = {"format": FORMAT_VERSION, "written_by": VERSION} | archive.header
    packed_layers = {}
    for key, layer in zip(LAYER_KEYS, archive.layers, strict=False):
        header[key] = {"shape": layer.shape, "labels": list(layer.labels)}
        packed_layers[key] = np.packbits(layer.states > 0, axis=1)
    encoded_header = np.array(json.dumps(header).encode())
    members = {MODEL_HEADER_KEY: encoded_header} | packed_layers | archive.arrays
    total_bytes = sum(array.nbytes for array in members.values())
    save_arrays = np.savez_compressed if total_bytes <= MAX_COMPRESSED_BYTES else np.savez
    with open_atomic(path) as stream:
        save_arrays(stream, **members)  # type: ignore[arg-type]


def read_model[ModelT](name: str, build_model: Callable[[ModelArchive], ModelT]) -> ModelT:
    """Read the model file `name`, migrate it to the current format and call `build_model` on it.

    An error from `build_model` is reported as a corrupt or too recent file, unless it is a
    `ModelKindError`. To accept either kind, branch on `ModelArchive.is_number_model` there.
    """
    with prefix_errors(name):
        data = read_bytes(resolve_model_path(name), limits.MAX_MODEL_BYTES)
        if not (data.startswith(b"PK") and _HEADER_FILE_NAME.encode() in data):
            raise HopcliError(
                "not a hopcli model, or a truncated one; make one with `hopcli store`"
            )
        arrays = read_npz(data, limits.MAX_MODEL_BYTES)
        with report_decode_errors("model"):
            header = json.loads(arrays[MODEL_HEADER_KEY].item())
            writer_version = str(header["written_by"])[:20]
            is_newer = header["format"] > FORMAT_VERSION or (
                _parse_version(writer_version) > _parse_version(VERSION)
            )
        try:
            return build_model(_migrate_archive(header, arrays))
        except ModelKindError:
            raise
        except (ValueError, LookupError, TypeError, ArithmeticError) as error:
            cause = str(error).partition(";")[0]  # without the hint, which does not apply here
        if is_newer:
            raise HopcliError(
                f"hopcli {writer_version} wrote it, and {VERSION} cannot read it ({cause}); "
                "upgrade hopcli"
            )
        raise HopcliError(f"this model is corrupt ({cause}); copy or store it again")


def resolve_model_path(name: str) -> Path:
    """Return the path of the model `name`, which is a file name or a built-in model's name."""
    if not name.startswith(BUILTIN_PREFIX):
        return Path(name)
    check_choice("model", name, (DIGITS_MODEL, READER_MODEL, NUMBERS_MODEL))
    return PACKAGE_DIRECTORY / "models" / f"{name.removeprefix(BUILTIN_PREFIX)}.npz"


def read_model_kind(path: Path) -> str | None:
    """Return `NUMBER_MODEL_KIND` or `NETWORK_MODEL_KIND`, or None if `path` is not a model.

    Only the header is read. A model whose header cannot be parsed counts as a network.
    """
    with prefix_errors(path):
        try:
            with zipfile.ZipFile(path) as archive, archive.open(_HEADER_FILE_NAME) as member:
                header_data = member.read(limits.MAX_MODEL_BYTES)
        except zipfile.BadZipFile, zlib.error, EOFError, KeyError:
            return None
    try:
        kind = json.loads(read_npy(header_data).item())["kind"]
    except ValueError, LookupError, TypeError, RecursionError:
        return NETWORK_MODEL_KIND  # also format 1, which has no `kind`
    return NUMBER_MODEL_KIND if kind == NUMBER_MODEL_KIND else NETWORK_MODEL_KIND


def _migrate_archive(header: dict[str, Any], arrays: dict[str, Array]) -> ModelArchive:
    """Unpack the layers in `arrays`, and apply the migrations that `header` calls for."""
    format_version = header["format"]
    if format_version not in range(1, FORMAT_VERSION + 1):
        raise HopcliError(f"its format is {format_version}")
    layers = [_unpack_layer(header[key], arrays[key]) for key in LAYER_KEYS if key in header]
    for migrate in MIGRATIONS[format_version - 1 :]:
        migrate(header, arrays, layers)
    if (header["kind"] == "bidirectional") != (len(layers) == 2):
        raise HopcliError("its kind does not match its layers")
    return ModelArchive(header, arrays, layers)


def _parse_version(version: str) -> list[int]:
    """Return the numeric components of `version`, for comparison."""
    return [int(component) for component in version.split(".") if component.isdecimal()]


def _unpack_layer(layer_header: dict[str, Any], packed_bits: Array) -> Patterns:
    """Return the patterns in (P, ⌈N/8⌉) `packed_bits`, shaped and labeled by `layer_header`."""
    row_count, column_count = layer_header["shape"]
    labels = layer_header["labels"]
    neuron_count = row_count * column_count
    expected_shape = len(labels), (neuron_count + 7) // 8
    if min(row_count, column_count) < 1 or packed_bits.shape != expected_shape:
        raise HopcliError("its patterns do not match their shape and labels")
    limits.check_limit(neuron_count, limits.MAX_NEURONS, "neurons", "store a smaller model")
    limits.check_patterns(len(labels), neuron_count)
    states = to_bipolar(np.unpackbits(packed_bits, axis=1, count=neuron_count))
    bitmaps = states.reshape(len(labels), row_count, column_count)
    return Patterns(bitmaps, [str(label) for label in labels])
