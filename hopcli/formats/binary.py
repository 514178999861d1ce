"""Identify binary formats, and decode gzip, .npy, .npz and MNIST's IDX.

A small file can declare a huge array, so every size is checked before anything is allocated.
"""

import io
import math
import re
from typing import Any
lazy import gzip
lazy import zipfile

import numpy as np

from hopcli.core import limits
from hopcli.core.arrays import Array
from hopcli.core.errors import HopcliError, report_decode_errors

GZIP_SIGNATURE = b"\x1f\x8b"
NPY_SIGNATURE = b"\x93NUMPY"
ZIP_SIGNATURE = b"PK\x03\x04"
# Two zero bytes, the type code and the number of dimensions.
IDX_SIGNATURE = re.compile(rb"\0\0[\x08\x09\x0b-\x0e][\x01-\x03]")
IMAGE_SIGNATURE = re.compile(
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|BM....\0\0|II[*+]\0|MM\0[*+]|RIFF....WEBP"
    rb"|\0\0\0.ftyp(?:avi|hei|m[is]f1)|P[1-6]\s+(?:#|\d+\s+\d+\s)",
    re.S,
)
# A text header and a byte order mark or, in version 4, the header of the first variable.
MAT_SIGNATURE = re.compile(
    rb"MATLAB.{120}(IM|MI)|(.\0{3}.{8}[\0\1]\0{3}.\0{3}|\0\0[\3\4].{9}\0{3}[\0\1]\0{3}.)\w", re.S
)
_IDX_DTYPES = frozendict({8: "u1", 9: "i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"})


def decompress_gzip(data: bytes, max_bytes: int = limits.MAX_FILE_BYTES) -> bytes:
    """Decompress the gzip file `data`. Raise above `max_bytes`."""
    with report_decode_errors("gzip file"):
        content = gzip.GzipFile(fileobj=io.BytesIO(data)).read(max_bytes + 1)
    if len(content) > max_bytes:
        raise HopcliError(f"decompressed, it exceeds the limit of {max_bytes:,} bytes; split it")
    return content


def read_npy(data: bytes) -> Array:
    """Return the array in the .npy file `data`. Pickled objects are rejected."""
    stream = io.BytesIO(data)
    with report_decode_errors("NumPy array"):
        if np.lib.format.read_magic(stream) == (1, 0):
            shape, is_fortran_order, dtype = np.lib.format.read_array_header_1_0(stream)
        else:
            shape, is_fortran_order, dtype = np.lib.format.read_array_header_2_0(stream)
        if dtype.hasobject:
            raise HopcliError(
                "it contains pickled objects; save plain arrays of numbers or strings"
            )
        values = _read_flat_values(data, stream.tell(), shape, dtype)
        return values.reshape(shape, order="F" if is_fortran_order else "C")


def read_npz(data: bytes, max_bytes: int = limits.MAX_FILE_BYTES) -> dict[str, Array]:
    """Return the arrays in the .npz file `data` by name, if they total at most `max_bytes`."""
    with report_decode_errors(".npz file"), zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = archive.infolist()
        if not all(member.filename.endswith(".npy") for member in members):
            raise HopcliError(
                "this archive is not an .npz file; extract it, or save a spreadsheet as CSV"
            )
        total_bytes = sum(member.file_size for member in members)
        limits.check_limit(total_bytes, max_bytes, "decompressed bytes", "split the file")
        arrays = {}
        for member in members:
            content = archive.open(member).read(member.file_size)
            arrays[member.filename.removesuffix(".npy")] = read_npy(content)
        return arrays


def read_idx(data: bytes) -> Array:
    """Return the array in the IDX file `data`."""
    with report_decode_errors("IDX file"):
        if not IDX_SIGNATURE.match(data):
            raise ValueError("invalid signature")
        dtype = np.dtype(_IDX_DTYPES[data[2]])
        sizes = np.frombuffer(data, ">u4", count=data[3], offset=4)
        shape = tuple(sizes.tolist())
        return _read_flat_values(data, 4 + sizes.nbytes, shape, dtype).reshape(shape)


def _read_flat_values(
    data: bytes, offset: int, shape: tuple[int, ...], dtype: np.dtype[Any]
) -> Array:
    """Return a flat view of `data` from `offset`, whose size must match `shape` and `dtype`."""
    value_count = math.prod(shape)
    declared_bytes = value_count * dtype.itemsize
    actual_bytes = len(data) - offset
    if declared_bytes != actual_bytes:
        raise HopcliError(
            f"its header declares {declared_bytes:,} bytes of values but "
            f"{actual_bytes:,} follow; save or copy it again"
        )
    return np.frombuffer(data, dtype, value_count, offset)
