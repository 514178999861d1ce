"""Remember a hash of what hopcli last wrote to each path, in the user's cache directory.

The log is an SQLite database, whose lock works between processes on every platform. It is only a
cache: if it cannot be opened or written, it has no entries and no operation raises.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple
lazy import hashlib
lazy import sqlite3

LOG_FILE_NAME = "outputs.sqlite"
MAX_ENTRIES = 200_000  # of about 100 bytes each
DIGEST_BYTES = 16
LOCK_TIMEOUT_SECONDS = 20

# Durability is not worth a disk flush for each file: a lost entry only makes --force necessary.
_SCHEMA = """
PRAGMA journal_mode = MEMORY;
PRAGMA synchronous = OFF;
CREATE TABLE IF NOT EXISTS outputs (path BLOB UNIQUE, content BLOB, invocation BLOB);
"""


class LogEntry(NamedTuple):
    """The digests of a file's `content`, and of the `invocation` of hopcli that wrote it."""

    content: bytes
    invocation: bytes


class WriteLog:
    """The entries of the last `MAX_ENTRIES` writes. The database is opened on first use."""

    def __init__(self) -> None:
        self._connection: sqlite3.Connection | None = None
        self.is_available = True

    def get_entry(self, path: Path) -> LogEntry | None:
        """Return the entry of the last write to `path`, if there is one."""
        query = "SELECT content, invocation FROM outputs WHERE path = ?"
        rows = self._execute(query, _hash_path(path))
        return LogEntry(*rows[0]) if rows else None

    def set_entry(self, path: Path, entry: LogEntry) -> None:
        """Replace the entry of `path` with `entry`, and evict the oldest entries."""
        self._execute("REPLACE INTO outputs VALUES (?, ?, ?)", _hash_path(path), *entry)
        eviction = "DELETE FROM outputs WHERE rowid <= (SELECT max(rowid) FROM outputs) - ?"
        self._execute(eviction, MAX_ENTRIES)

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Exclude other processes, so that a file and its entry are read or changed together."""
        self._execute("BEGIN IMMEDIATE")
        try:
            yield
        finally:
            if self._connection and self._connection.in_transaction:
                self._execute("COMMIT")

    def close(self) -> None:
        """Close the database, if it is open."""
        if self._connection:
            self._connection.close()
            self._connection = None

    def _execute(self, statement: str, *parameters: object) -> list[Any]:
        """Return the rows of `statement`, or none if it fails. A corrupt database is deleted."""
        if not self.is_available:
            return []
        try:
            connection = self._connection or self._connect()
            return connection.execute(statement, parameters).fetchall()
        except OSError, RuntimeError, ImportError:  # no cache directory, no home, or no sqlite3
            self.is_available = False
        except sqlite3.OperationalError:  # read-only, full, or locked beyond the timeout
            self.close()
            self.is_available = False
        except sqlite3.DatabaseError:
            self.close()
            try:
                (get_cache_directory() / LOG_FILE_NAME).unlink(missing_ok=True)
            except OSError:
                self.is_available = False
        return []

    def _connect(self) -> sqlite3.Connection:
        """Open the database, and create it if it is missing."""
        directory = get_cache_directory()
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._connection = sqlite3.connect(
            directory / LOG_FILE_NAME, timeout=LOCK_TIMEOUT_SECONDS, autocommit=True
        )
        self._connection.executescript(_SCHEMA)
        return self._connection


def get_cache_directory() -> Path:
    """Return hopcli's directory in XDG_CACHE_HOME, or else in the platform's cache directory."""
    configured_directory = Path(os.environ.get("XDG_CACHE_HOME", ""))
    if configured_directory.is_absolute():
        return configured_directory / "hopcli"
    if sys.platform == "win32":
        return Path(os.environ.get("LOCALAPPDATA") or Path.home() / "AppData/Local") / "hopcli"
    return Path.home() / ("Library/Caches" if sys.platform == "darwin" else ".cache") / "hopcli"


def hash_bytes(data: bytes) -> bytes:
    """Return the digest of `data`."""
    return hashlib.sha256(data).digest()[:DIGEST_BYTES]


def hash_file(path: Path) -> bytes:
    """Return what `hash_bytes` would for the content of `path`, in constant memory."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()[:DIGEST_BYTES]


def _hash_path(path: Path) -> bytes:
    """Return the key of `path`, which is the same for its relative names and symbolic links."""
    return hash_bytes(os.fsencode(os.path.normcase(path.resolve())))
