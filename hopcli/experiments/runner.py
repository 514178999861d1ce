"""Run a grid of settings. Each cell is a set of tasks whose results combine into a table row."""

import sys
from bisect import bisect
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import accumulate, islice
from typing import Any, Protocol

import numpy as np

from hopcli.core.errors import HopcliError
from hopcli.core.records import ProgressCallback, Record, Result
from hopcli.core.validation import Validator, validate_callable, validate_job_count, validate_path
from hopcli.core.version import VERSION
from hopcli.experiments.executors import run_tasks

# The options of `run_grid` that do not affect its result.
EXECUTION_VALIDATORS = frozendict[str, Validator](
    jobs=validate_job_count,
    scheduler=validate_path,
    progress=validate_callable,
    on_row=validate_callable,
)


class Cell(Protocol):
    """One setting of an experiment, which yields one row of its table. It must be picklable."""

    @property
    def task_count(self) -> int: ...

    def run_task(self, task_index: int) -> Any:
        """Return a result that depends only on the cell and `task_index`, wherever it runs."""

    def build_row(self, results: Iterator[Any]) -> Record:
        """Combine the `results` of all of the cell's tasks into a row."""


class ExperimentTable(Result):
    """An experiment's `rows`, with the `seed`, `options` and `versions` that reproduce them.

    Random streams are reproducible only within one version of NumPy.
    """

    @property
    def provenance(self) -> str:
        return f"seed {self.seed}, hopcli {VERSION}, numpy {np.__version__}"

    def _format_rule_names(self) -> str:
        """Return the distinct rules of the rows, separated by commas."""
        return ", ".join(dict.fromkeys(row.rule for row in self.rows))


def run_grid[TableType: ExperimentTable](
    table_type: type[TableType],
    cells: Sequence[Cell],
    seed: int,
    options: dict[str, Any],
    *,
    jobs: int | None,
    scheduler: str | None,
    progress: ProgressCallback | None,
    on_row: Callable[[TableType], None] | None,
) -> TableType:
    """Run the tasks of all `cells`, and return a `table_type` with a row for each cell.

    `seed` and `options` are only recorded in the table. `jobs` and `scheduler` are those of
    `run_tasks`. `progress` is called after each task, and `on_row` with the table after each row.
    """
    if jobs is not None and scheduler is not None:
        raise HopcliError("`jobs` does not apply to the workers of a `scheduler`; omit one")
    versions = {"hopcli": VERSION, "numpy": np.__version__, "python": sys.version.split()[0]}
    table = table_type(seed=seed, options=options, versions=versions, rows=[])
    task_offsets = [0, *accumulate(cell.task_count for cell in cells)]
    task_count = task_offsets[-1]

    def report_progress(results: Iterator[Any]) -> Iterator[Any]:
        for completed_count, result in enumerate(results, 1):
            if progress:
                progress(completed_count, task_count)
            yield result

    task = partial(_run_grid_task, cells, task_offsets)
    with closing(run_tasks(task, task_count, jobs, scheduler)) as task_results:
        results = report_progress(task_results)
        for cell in cells:
            table.rows.append(cell.build_row(islice(results, cell.task_count)))
            if on_row:
                on_row(table)
    return table


def _run_grid_task(cells: Sequence[Cell], task_offsets: Sequence[int], task_index: int) -> Any:
    """Run the grid's task `task_index`. `task_offsets` holds the first index of each cell."""
    cell_index = bisect(task_offsets, task_index) - 1
    return cells[cell_index].run_task(task_index - task_offsets[cell_index])
