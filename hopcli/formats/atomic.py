"""Write files atomically, so that a failed write leaves the previous content intact."""

import os
import re
import stat
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import IO
lazy import fcntl

from hopcli.core.errors import HopcliError, prefix_errors

_OUTPUT_DESCRIPTORS = (1, 2)  # standard output and standard error


@contextmanager
def open_atomic(
    path: Path, rename_context: AbstractContextManager[None] | None = None
) -> Iterator[IO[bytes]]:
    """Yield a stream whose content replaces `path` only once all of it is on disk.

    Missing directories are created, and an existing file keeps its mode. The replacement happens
    inside `rename_context`. A path for which `is_stream` is true is written directly.
    """
    with prefix_errors(path):
        if is_stream(path):
            sys.stdout.flush()
            with _open_stream(path) as stream:
                yield stream
            return
        target_path = path.resolve()
        target_path.parent.mkdir(parents=True, exist_ok=True)
        temporary_path = _make_temporary_path(target_path.parent)
        try:
            with temporary_path.open("xb") as stream:
                if target_path.exists():
                    temporary_path.chmod(stat.S_IMODE(target_path.stat().st_mode))
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            with rename_context or nullcontext():
                temporary_path.replace(target_path)
        finally:
            temporary_path.unlink(missing_ok=True)


def write_bytes(
    path: Path, data: bytes, rename_context: AbstractContextManager[None] | None = None
) -> None:
    """Replace the content of `path` with `data`, as `open_atomic` does with `rename_context`."""
    with open_atomic(path, rename_context) as stream:
        stream.write(data)


def check_writable(path: Path) -> None:
    """Raise if `open_atomic` would fail on `path`, so that a command fails before its work."""
    with prefix_errors(path):
        if path.is_dir():
            raise HopcliError("this is a directory; give the name of a file")
        if path.exists() and not os.access(path, os.W_OK):
            raise HopcliError("this file is read-only; choose another name")
        if not is_stream(path):
            check_directory_writable(path.resolve().parent)


def check_directory_writable(directory: Path) -> None:
    """Raise unless a file can be created in `directory`, or the directory itself can be."""
    nearest_existing = next(
        filter(os.path.exists, (directory, *directory.absolute().parents)), directory
    )
    if not nearest_existing.is_dir():
        raise HopcliError(f"{nearest_existing} is not a directory; choose another path")
    temporary_path = _make_temporary_path(nearest_existing)
    temporary_path.touch()
    temporary_path.unlink()


def is_stream(path: Path) -> bool:
    """Return whether `path` is a device, a pipe, or a file that this process already has open.

    Such a path is written to, and never replaced.
    """
    return path.exists() and (not path.is_file() or _find_open_descriptor(path) is not None)


@contextmanager
def lock_file(path: Path | None) -> Iterator[None]:
    """Hold an exclusive lock while `path` is read, modified and written back.

    The lock is on the parent directory, because the file itself is replaced. Nothing is locked
    if `path` is None, or on Windows, which has no `flock`.
    """
    with ExitStack() as stack:
        if path and sys.platform != "win32":
            with prefix_errors(path):
                directory_descriptor = os.open(path.resolve().parent, os.O_RDONLY)
                stack.callback(os.close, directory_descriptor)
                fcntl.flock(directory_descriptor, fcntl.LOCK_EX)
        yield


def _open_stream(path: Path) -> IO[bytes]:
    """Open `path` for writing, through this process's own descriptor if it has one."""
    descriptor = _find_open_descriptor(path)
    if descriptor is None:
        return path.open("wb")
    return os.fdopen(os.dup(descriptor), "wb")


def _find_open_descriptor(path: Path) -> int | None:
    """Return the file descriptor that `path` names or that is redirected to it, if any."""
    match = re.fullmatch(r"/(?:dev|proc/self)/fd/(\d+)", str(path))
    candidates = (int(match[1]),) if match else _OUTPUT_DESCRIPTORS
    for descriptor in candidates:
        with suppress(OSError):
            status = os.fstat(descriptor)
            # On Windows every device and pipe has inode 0, so NUL would equal the console.
            if status.st_ino and os.path.samestat(status, path.stat()):
                return descriptor
    return None


def _make_temporary_path(directory: Path) -> Path:
    """Return a random hidden path in `directory`."""
    return directory / f".hopcli-{os.urandom(6).hex()}.tmp"
