"""Check and write every output file, so that no command destroys a user's data.

Without --force, a file is replaced only if the write log proves that its bytes are what hopcli
last wrote there, or if the new bytes are the same. A model replaces a model of its kind.
"""

import os
import stat
import sys
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

import click

from hopcli.core.errors import HopcliError, import_extra, prefix_errors
from hopcli.core.version import FIGURE_SIGNATURE
from hopcli.formats import atomic, model_file
from hopcli.formats.files import read_first_bytes
from hopcli.formats.sources import find_sources
lazy from hopcli.cli.shell_glob import find_following_inputs, is_possible_expansion
lazy from hopcli.cli.write_log import LogEntry, WriteLog, hash_bytes, hash_file
lazy from hopcli.formats.ocr_images import find_images

PLOT_SUFFIXES = (".png", ".svg", ".pdf")
FIGURE_SUFFIXES = (".png", ".gif")


class OverwriteError(HopcliError):
    """An output would replace a file whose content may exist nowhere else."""


class OutputGuard:
    """The outputs of the running command. Each is claimed before the work, and written after it.

    `inputs` are the command's INPUT arguments, and `other_inputs` name the other files that it
    reads. With `images_only`, it reads only the images in a directory.
    """

    def __init__(
        self, inputs: Sequence[str] = (), *other_inputs: str | None, images_only: bool = False
    ) -> None:
        self.sources = (
            find_images(inputs) if images_only else find_sources(inputs, infer_labels=False)
        )
        input_paths = [source.path for source in self.sources]
        input_paths += [
            None if name == "-" else model_file.resolve_model_path(name)
            for name in other_inputs
            if name
        ]
        self._input_ids = {_get_file_id(path) for path in input_paths} - {None}
        self._context = click.get_current_context()
        self._context.meta["guard"] = self
        self._force = self._context.meta.get("force")
        self._claimed_paths: set[Path] = set()
        # For each output path or directory, the digest of the command and its next argument.
        self._invocations: dict[Path, bytes] = {}
        self._possible_glob_matches: set[Path] = set()
        # What this process wrote, which is known even if the log is unavailable.
        self._written_digests: dict[Path, bytes] = {}
        self._deferred_writes: dict[Path, bytes] | None = None

    @cached_property
    def _log(self) -> WriteLog:
        log = WriteLog()
        self._context.call_on_close(log.close)
        return log

    def claim_file(self, path: Path | None, suffixes: Collection[str] = ()) -> None:
        """Raise HopcliError if `path` cannot be an output, or has none of the given `suffixes`."""
        if path is None:
            return
        with prefix_errors(path):
            if str(path) == "-":
                raise HopcliError("give a file path; --json prints to standard output")
            if suffixes and path.suffix.lower() not in suffixes:
                raise HopcliError(
                    f"the extension selects the format; use one of {' '.join(suffixes)}"
                )
        self._reserve_path(path)
        self._inspect_arguments(path)

    def claim_directory(self, path: Path) -> None:
        """Raise HopcliError unless files can be written in `path`, which need not exist yet."""
        with prefix_errors(path):
            atomic.check_directory_writable(path)
        self._inspect_arguments(path)

    def claim_directory_entry(self, path: Path) -> None:
        """Claim `path`, a file in a directory that was passed to `claim_directory`."""
        if os.path.lexists(path):
            self._reserve_path(path)
        self._invocations[path] = self._invocations[path.parent]
        if path.parent in self._possible_glob_matches:
            self._possible_glob_matches.add(path)

    def claim_csv(self, path: Path | None) -> None:
        """Claim `path` for a table, whatever its suffix."""
        self.claim_file(path)

    def claim_plot(self, path: Path | None) -> None:
        """Claim `path` for a chart.

        A chart may follow hours of work, so a file that is not a chart, or is an edited one, is
        rejected now and not when the new bytes are known.
        """
        if path is None:
            return
        self.claim_file(path, PLOT_SUFFIXES)
        os.environ.pop("MPLBACKEND", None)  # A notebook's may be missing, and none is needed.
        import_extra("matplotlib", "plot")
        if self._is_protected(path):
            with prefix_errors(path), self._log.lock():
                entry = self._log.get_entry(path)
                content = path.read_bytes()
                is_edited = entry and entry.content != hash_bytes(content)
                if is_edited or FIGURE_SIGNATURE.encode() not in content:
                    self._check_replaceable(path)

    def claim_model(self, path: Path | None, kind: str, add: bool) -> None:
        """Claim `path` for a model of `kind`, which the library saves. `add` keeps its content."""
        if path is None:
            return
        self.claim_file(path)
        existing_kind = model_file.read_model_kind(path) if self._is_protected(path) else kind
        with prefix_errors(path):
            if existing_kind != kind:
                command = "ocr" if kind == model_file.NUMBER_MODEL_KIND else "recall"
                raise _make_overwrite_error(f"this file is not a model for {command}")
            inputs = find_following_inputs(self._context.meta["arguments"], path)
            # `-o model.npz patterns/` is a common form, so directories alone do not imply a glob.
            if self._is_protected(path) and not add and not all(map(os.path.isdir, inputs)):
                self._check_not_glob_match(path, self._log.get_entry(path))
            self._log.set_entry(path, LogEntry(b"", self._invocations[path]))

    def check_prefix(self, path: Path, prefix: bytes) -> None:
        """Raise OverwriteError if `write_file` would reject all data that starts with `prefix`."""
        if self._is_protected(path):
            with prefix_errors(path), self._log.lock():
                if read_first_bytes(path, len(prefix)) != prefix:
                    self._check_replaceable(path)

    def has_earlier_content(self, path: Path) -> bool:
        """Return whether `path` holds data other than what this command wrote to it."""
        with prefix_errors(path):
            return _has_content(path) and hash_file(path) != self._written_digests.get(path)

    def write_file(self, path: Path, data: bytes) -> None:
        """Write `data` to the claimed `path` atomically, or raise OverwriteError."""
        if self._deferred_writes is not None:
            self._deferred_writes[path] = data
        else:
            atomic.write_bytes(path, data, self._log_replacement(path, data))

    @contextmanager
    def write_together(self) -> Iterator[None]:
        """Defer the writes of the block to its end, and make none of them if one is rejected."""
        if self._deferred_writes is not None:
            yield
            return
        writes = self._deferred_writes = {}
        try:
            yield
        finally:
            self._deferred_writes = None
        for path, data in writes.items():
            if self._is_protected(path):
                with prefix_errors(path), self._log.lock():
                    self._check_replaceable(path, hash_bytes(data))
        for path, data in writes.items():
            self.write_file(path, data)

    @contextmanager
    def _log_replacement(self, path: Path, data: bytes) -> Iterator[None]:
        """Check `path` and log `data` as its content, around the block that replaces it."""
        digest = hash_bytes(data)
        with self._log.lock():
            if self._is_protected(path):
                self._check_replaceable(path, digest)
            yield
            self._written_digests[path] = digest
            self._log.set_entry(path, LogEntry(digest, self._invocations[path]))

    def _is_protected(self, path: Path) -> bool:
        """Return whether writing to `path` would destroy data, without --force to permit it."""
        return not self._force and _has_content(path)

    def _check_replaceable(self, path: Path, new_digest: bytes | None = None) -> None:
        """Raise OverwriteError unless `path` is hopcli's unedited output, or has `new_digest`."""
        digest = hash_file(path)
        if digest in (new_digest, self._written_digests.get(path)):
            return
        entry = self._log.get_entry(path)
        self._check_not_glob_match(path, entry)
        if not self._log.is_available:
            raise _make_overwrite_error(
                "this file exists, and hopcli cannot log its outputs (set XDG_CACHE_HOME to a "
                "writable directory)"
            )
        if entry is None:
            raise _make_overwrite_error("hopcli has no record of writing this file")
        if entry.content != digest:
            raise _make_overwrite_error("this file has changed since hopcli wrote it")

    def _check_not_glob_match(self, path: Path, entry: LogEntry | None) -> None:
        """Raise OverwriteError if a glob may have supplied `path`, unless `entry` shows a rerun."""
        is_rerun = entry and entry.invocation == self._invocations[path]
        if path in self._possible_glob_matches and not is_rerun:
            raise OverwriteError(
                "this may be the first match of a glob, so it is not overwritten; if the output "
                "path is not missing, put the inputs before it, or add --force"
            )

    def _reserve_path(self, path: Path) -> None:
        """Raise HopcliError if `path` is not writable, or is an input or another output."""
        with prefix_errors(path):
            if _get_file_id(path) in self._input_ids or path.resolve() in self._claimed_paths:
                raise HopcliError(
                    "this command already reads or writes that file; choose another output path"
                )
            self._claimed_paths.add(path.resolve())
        atomic.check_writable(path)

    def _inspect_arguments(self, path: Path) -> None:
        """Note how the command line names the output `path`, to tell a rerun from a glob."""
        inputs = find_following_inputs(self._context.meta["arguments"], path)
        next_input = inputs[0].absolute() if inputs else ""
        self._invocations[path] = hash_bytes(os.fsencode(f"{self._context.info_name} {next_input}"))
        if os.path.lexists(path) and is_possible_expansion(path, inputs):
            self._possible_glob_matches.add(path)


def get_current_guard() -> OutputGuard:
    """Return the guard that the running command created."""
    return click.get_current_context().meta["guard"]


def _make_overwrite_error(reason: str) -> OverwriteError:
    """Return the error for a file that is kept because of `reason`."""
    return OverwriteError(
        f"{reason}, so it is not overwritten; choose another output path, or add --force"
    )


def _has_content(path: Path) -> bool:
    """Return whether `path` is a nonempty file that a write would replace."""
    return path.is_file() and not atomic.is_stream(path) and path.stat().st_size > 0


def _get_file_id(path: Path | None) -> tuple[int, int] | None:
    """Return the device and inode of the regular file `path`, or of standard input for None."""
    with suppress(OSError, ValueError, AttributeError):
        status = os.fstat(sys.stdin.fileno()) if path is None else path.stat()
        if stat.S_ISREG(status.st_mode):
            return status.st_dev, status.st_ino
    return None
