"""Open input files and standard input, and decompress them within a size limit."""

import sys
from pathlib import Path

from hopcli.core import limits
from hopcli.core.errors import HopcliError
from hopcli.formats.binary import GZIP_SIGNATURE, decompress_gzip
from hopcli.formats.text.reader import decode_text

STDIN_ARGUMENT = "-"


def read_bytes(path: Path | None, max_bytes: int | None = None) -> bytes:
    """Return the decompressed content of `path` (None is stdin). Raise above `max_bytes`."""
    max_bytes = max_bytes or limits.MAX_FILE_BYTES
    if path is None:
        if sys.stdin is None:
            raise HopcliError("standard input is closed; name a file instead")
        data = sys.stdin.buffer.read(max_bytes + 1)
    else:
        file_size = path.stat().st_size
        limits.check_limit(file_size, max_bytes, "bytes", "split the file")
        data = read_first_bytes(path, file_size or max_bytes + 1)  # a pipe reports a size of 0
    if len(data) > max_bytes:
        raise HopcliError(f"its size exceeds the limit of {max_bytes:,} bytes; split it")
    return decompress_gzip(data, max_bytes) if data.startswith(GZIP_SIGNATURE) else data


def read_first_bytes(path: Path, byte_count: int) -> bytes:
    """Return at most `byte_count` bytes from the start of `path`."""
    with path.open("rb") as file:
        return file.read(byte_count)


def read_text_file(name: str, max_bytes: int = limits.MAX_FILE_BYTES) -> str:
    """Return the decoded text of the file `name`, or of standard input if `name` is "-"."""
    return decode_text(read_bytes(None if name == STDIN_ARGUMENT else Path(name), max_bytes))
