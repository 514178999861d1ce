"""Represent results as plain lists and dictionaries, for JSON and CSV output."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

lazy from hopcli.core import notebook

MIN_CONFIDENCE = 0.9  # an answer with a lower confidence is ambiguous
NO_ANSWER = "?"

type ProgressCallback = Callable[
    [int, int], None
]  # is called with the completed and the total count


class Record(dict[str, Any]):
    """A dictionary whose keys are also attributes."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"unknown attribute {name!r}; choose from {', '.join(self)}")
        return self[name]

    @property
    def update(self) -> Any:
        """The value of the key "update" if there is one, which `dict.update` would shadow."""
        return self.get("update", super().update)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self]


class Result(Record):
    """The content of a command's JSON output. A subclass provides a short repr, and `rows`."""

    def _repr_html_(self) -> str:
        return notebook.render_titled(self, notebook.render_table(self.rows, len(self.rows)))


def iter_records(**columns: Iterable[object]) -> Iterator[Record]:
    """Yield a record for each row of `columns`, up to the shortest, so others may be infinite."""
    return (Record(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=False))


def build_confusion_matrix(counts: Mapping[tuple[str, str], int]) -> dict[str, dict[str, int]]:
    """Convert `counts`, keyed by (true label, answer), to `matrix[true_label][answer]`."""
    matrix: dict[str, dict[str, int]] = {}
    for (true_label, answer), count in sorted(counts.items()):
        matrix.setdefault(true_label, {})[answer] = count
    return matrix
