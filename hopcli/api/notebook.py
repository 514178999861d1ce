"""Render models and recall results as HTML for notebooks."""

from collections.abc import Sequence

from hopcli.api.model_base import ModelBase
from hopcli.core import notebook
from hopcli.core.arrays import Array
from hopcli.core.records import Record
lazy from hopcli.api.batch_result import ProbeLocation

MAX_TABLE_PROBES = 12


def render_model_html(model: ModelBase, is_stable: Array) -> str:
    """Return a gallery of the patterns of `model`, captioned with the (P,) flags `is_stable`."""
    shown_patterns = model.patterns[: notebook.MAX_TILES]
    captions = (
        label if stable else f"{label}\nunstable"
        for label, stable in zip(shown_patterns.labels, is_stable, strict=False)
    )
    summary = f"\n{is_stable.sum():,} stable; {model.update} update, ties {model.ties}"
    tiles = zip(captions, shown_patterns.pixels, strict=True)
    gallery = notebook.render_gallery(tiles, len(model.patterns))
    return notebook.render_titled(model, notebook.render_text(summary), gallery)


def render_recall_html(result: object, locations: Sequence[ProbeLocation]) -> str:
    """Return a table of the first probes in `locations`, titled with the repr of `result`."""
    rows = (
        Record(
            input=notebook.render_bitmap(batch.probes.pixels[index]),
            result=notebook.render_bitmap(batch.get_final_bitmap(index)),
            answer=batch.answers[index],
            confidence=batch.optional_confidences[index],
            outcome=batch.outcomes[index],
            doubt=batch.doubts[index],
            steps=int(batch.steps[index]),
            energy=float(batch.energies[index]),
        )
        for batch, index in locations
    )
    table = notebook.render_table(rows, len(locations), max_rows=MAX_TABLE_PROBES)
    return notebook.render_titled(result, table)
