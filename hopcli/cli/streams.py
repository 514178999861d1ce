"""Prepare the standard streams, which may be closed, full, unbuffered or not UTF-8."""

import codecs
import errno
import io
import os
import sys
from contextlib import suppress
from typing import TextIO
lazy import locale


def configure_streams() -> None:
    """Give stdout and stderr a descriptor and an encoding, and make stdout buffered."""
    # Writing results to a closed stdout must fail, so its substitute is read-only.
    sys.stdout = sys.stdout or _open_null_device(1, os.O_RDONLY)
    sys.stderr = sys.stderr or _open_null_device(2, os.O_WRONLY)
    # An unbuffered text stream silently drops the remainder of a short write.
    if isinstance(getattr(sys.stdout, "buffer", None), io.RawIOBase):
        sys.stdout = os.fdopen(
            sys.stdout.fileno(), "w", buffering=1, encoding=sys.stdout.encoding, closefd=False
        )
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # A pipe or a file stays UTF-8, so that labels read back unchanged.
            encoding = get_legacy_locale_encoding() if stream.isatty() else None
            stream.reconfigure(encoding=encoding, errors="backslashreplace")


def get_legacy_locale_encoding() -> str | None:
    """Return the locale's encoding, such as Latin-1, if the terminal will not decode UTF-8.

    Python writes UTF-8 whatever the locale. That is right for a Windows console, for the C locale,
    which says nothing about the terminal, and if PYTHONIOENCODING asks for it.
    """
    if sys.platform == "win32" or os.environ.get("PYTHONIOENCODING"):
        return None
    try:
        encoding = codecs.lookup(locale.getencoding()).name
    except LookupError:
        return "ascii"
    return None if encoding in ("utf-8", "ascii") else encoding


def is_broken_pipe(error: OSError) -> bool:
    """Return whether `error` means that the reader of a pipe has exited. Windows reports EINVAL."""
    if sys.platform == "win32" and error.errno == errno.EINVAL and error.filename is None:
        return True
    return isinstance(error, BrokenPipeError)


def discard_stream(stream: TextIO) -> None:
    """Redirect the failed `stream` to the null device, since Python flushes it again at exit."""
    with suppress(io.UnsupportedOperation):  # It has no descriptor.
        _redirect_to_null_device(stream.fileno(), os.O_WRONLY)


def _open_null_device(descriptor: int, flags: int) -> TextIO:
    """Open the null device with `flags` as the closed `descriptor`, so that no file takes it."""
    _redirect_to_null_device(descriptor, flags)
    return os.fdopen(descriptor, "w", closefd=False)


def _redirect_to_null_device(descriptor: int, flags: int) -> None:
    """Make `descriptor` refer to the null device, opened with `flags`."""
    null_descriptor = os.open(os.devnull, flags)
    if null_descriptor != descriptor:
        os.dup2(null_descriptor, descriptor)
        os.close(null_descriptor)
    os.set_inheritable(descriptor, True)
