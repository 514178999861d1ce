"""Write a command's output files: patterns, CSV tables, figures and charts."""

import json
import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any
lazy import logging

from hopcli.cli.guard import OutputGuard, OverwriteError, get_current_guard
from hopcli.cli.render.messages import print_to_stderr, show_progress
from hopcli.core.arrays import format_shape
from hopcli.core.errors import HopcliError, import_extra
from hopcli.core.patterns import Patterns
from hopcli.core.text import format_count, summarize_names
from hopcli.core.version import FIGURE_SIGNATURE
from hopcli.formats import atomic
from hopcli.formats.writers import WRITERS, format_csv, format_patterns_text, generate_file_stems
lazy from hopcli.api.result import RecallResult
lazy from hopcli.charts.canvas import create_figure, render_figure
lazy from hopcli.cli.render.figures import render_recall_figure
lazy from hopcli.experiments.runner import ExperimentTable


@dataclass(frozen=True)
class PatternOutput:
    """The values of -o and --format.

    `destination` is a file, a directory for one file per pattern, - for standard output, or None
    for no output. `file_format` applies only to a directory.
    """

    destination: str | None
    file_format: str | None

    @property
    def is_directory(self) -> bool:
        """Whether the destination ends in a path separator or is an existing directory."""
        if self.destination is None:
            return False
        return self.destination.endswith(("/", os.sep)) or os.path.isdir(self.destination)

    def claim_destination(self, guard: OutputGuard, stdout_in_use: bool) -> None:
        """Raise HopcliError before any work is done if the destination must not be written.

        `stdout_in_use` is true if another option prints to standard output.
        """
        if self.destination == "-" and stdout_in_use:
            raise HopcliError("-o - and --json or -q both write to standard output; choose one")
        if self.file_format and not self.is_directory:
            raise HopcliError(
                "--format requires -o DIRECTORY/; a file's extension selects its format"
            )
        if self.destination is None or self.destination == "-":
            return
        path = Path(self.destination)
        if self.file_format == "mat" or path.suffix.lower() == ".mat":
            import_extra("scipy.io", "matlab")
        if self.is_directory:
            guard.claim_directory(path)
        else:
            guard.claim_file(path, WRITERS)

    def write(self, groups: Sequence[Patterns], guard: OutputGuard) -> None:
        """Write the patterns of all `groups`. Only a directory accepts different shapes."""
        if self.destination is None:
            return
        path = Path(self.destination)
        if self.is_directory:
            self._write_directory(groups, path, guard)
            return
        shapes = {format_shape(group.shape) for group in groups}
        if len(shapes) > 1:
            shape_list = " and ".join(sorted(shapes))
            raise HopcliError(f"{shape_list} patterns cannot share a file; write to a DIRECTORY/")
        patterns = Patterns.concatenate_batches(groups)
        if self.destination == "-":
            sys.stdout.write(format_patterns_text(patterns))
        else:
            encode_patterns = WRITERS[path.suffix.lower()]
            guard.write_file(path, encode_patterns(patterns))

    def _write_directory(
        self, groups: Sequence[Patterns], directory: Path, guard: OutputGuard
    ) -> None:
        """Write each pattern of `groups` to its own file in `directory`, named after its label."""
        suffix = f".{self.file_format or 'txt'}"
        encode_patterns = WRITERS[suffix]
        single_patterns = [
            Patterns(bitmap[None], [label])
            for group in groups
            for bitmap, label in zip(group.pixels, group.labels, strict=True)
        ]
        stems = generate_file_stems([pattern.labels[0] for pattern in single_patterns])
        patterns_by_path = {
            directory / f"{stem}{suffix}": pattern
            for stem, pattern in zip(stems, single_patterns, strict=True)
        }
        with guard.write_together():
            for path, pattern in patterns_by_path.items():
                guard.claim_directory_entry(path)
                guard.write_file(path, encode_patterns(pattern))
        other_files = sorted(
            str(path) for path in directory.glob(f"*{suffix}") if path not in patterns_by_path
        )
        if other_files:
            print_to_stderr(
                f"The directory also contains older files: {summarize_names(other_files)}."
            )


def write_csv(path: Path | None, records: Iterable[Mapping[str, Any]]) -> None:
    """Write `records` under a header of the first one's keys, if there are records and a `path`."""
    if path and (rows := list(records)):
        get_current_guard().write_file(path, _encode_records(rows))


def run_experiment(
    experiment: Callable[..., ExperimentTable], csv_path: Path | None, *inputs: str, **options: Any
) -> ExperimentTable:
    """Call `experiment(*inputs, **options)` with a progress bar, and write its rows to `csv_path`.

    A new file is rewritten after each row. An earlier table is replaced only by a complete one;
    if the run stops before that, its rows go to a file beside it. A stream is written at the end.
    """
    guard = get_current_guard()
    unsaved_records: list[Mapping[str, Any]] = []

    def save_rows(table: ExperimentTable) -> None:
        if csv_path is None or atomic.is_stream(csv_path):
            return
        unsaved_records[:] = _flatten_rows(table)
        if guard.has_earlier_content(csv_path):
            guard.check_prefix(csv_path, _encode_records(unsaved_records))
        else:
            write_csv(csv_path, unsaved_records)
            unsaved_records.clear()

    if options["scheduler"]:
        logging.disable()  # Dask would log tracebacks for failures that hopcli reports in one line.
    try:
        with show_progress(experiment.__name__) as progress:
            table = experiment(*inputs, progress=progress, on_row=save_rows, **options)
    except OverwriteError:
        raise
    except BaseException:
        if csv_path and unsaved_records:
            _write_partial_table(csv_path, unsaved_records)
        raise
    write_csv(csv_path, _flatten_rows(table))
    return table


def write_figure(path: Path | None, recalls: RecallResult, **figure_options: Any) -> None:
    """Draw the bitmaps of `recalls` as a PNG or GIF file, if there is a `path`."""
    if path:
        contents = render_recall_figure(
            recalls.probe_locations, path.suffix.lower(), **figure_options
        )
        get_current_guard().write_file(path, contents)


def write_plot(
    path: Path | None, plot: Callable[..., Any], description: str = "", **plot_options: Any
) -> None:
    """Write the chart that `plot`, a result's method, draws, if there is a `path`.

    `description` and hopcli's signature go into the file's metadata.
    """
    if path:
        figure = create_figure()
        plot(figure, **plot_options)
        title = f"{description}; {FIGURE_SIGNATURE}" if description else FIGURE_SIGNATURE
        get_current_guard().write_file(path, render_figure(figure, path.suffix.lower(), title))


def _encode_records(records: Sequence[Mapping[str, Any]]) -> bytes:
    """Return `records` as a CSV file, with the keys of the first one as its header."""
    return format_csv([list(records[0]), *(list(record.values()) for record in records)]).encode()


def _flatten_rows(table: ExperimentTable) -> list[Mapping[str, Any]]:
    """Return the scalar fields of each row of `table`, followed by the table's provenance."""
    provenance = {"seed": table.seed, "options": json.dumps(table.options), **table.versions}
    return [
        {key: value for key, value in row.items() if not isinstance(value, dict)} | provenance
        for row in table.rows
    ]


def _write_partial_table(csv_path: Path, records: Sequence[Mapping[str, Any]]) -> None:
    """Write the `records` of an unfinished run to a new file beside `csv_path`, and report it."""
    candidates = (csv_path.with_stem(f"{csv_path.stem}.partial-{number}") for number in count(1))
    partial_path = next(path for path in candidates if not os.path.lexists(path))
    atomic.write_bytes(partial_path, _encode_records(records))
    rows = format_count(len(records), "finished row")
    print_to_stderr(f"{csv_path} is unchanged; {partial_path} has this run's {rows}.")
