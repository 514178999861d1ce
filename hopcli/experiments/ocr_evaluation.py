"""Measure the accuracy of `ocr` on labeled images, by whole string and by character."""

import re
from typing import Any

import numpy as np

from hopcli.core.records import ProgressCallback, Record
from hopcli.experiments.intervals import Accuracy, compute_accuracy
from hopcli.formats.ocr_images import find_images
from hopcli.formats.sources import Source
from hopcli.formats.truth import read_truth
from hopcli.recognition.cells import GridNotFoundError
from hopcli.recognition.ocr import OcrPipeline

MISTAKE_KEYS = ("source", "truth", "text", "confidence")


def evaluate_numbers(
    *images: Any,
    truth: str,
    digits_only: bool = False,
    progress: ProgressCallback | None = None,
    **ocr_options: Any,
) -> Accuracy:
    """Run `ocr` with `ocr_options` on `images`, and score it against the table at path `truth`.

    With `digits_only`, all other characters are ignored. `progress` is called with the completed
    and total image counts. The result lists its mistakes in order of decreasing confidence.
    """
    reader = OcrPipeline.from_options(**ocr_options)
    sources = find_images(images)
    rows = []
    for source, expected_text in zip(sources, read_truth(truth, sources), strict=True):
        rows.append(_evaluate_image(reader, source, expected_text, digits_only))
        if progress:
            progress(len(rows), len(sources))

    accepted_rows = [row for row in rows if not row.doubt]
    character_count = sum(row.length for row in rows)
    edit_count = sum(row.edits for row in rows)
    mistakes = [row for row in rows if not row.correct]
    mistakes.sort(key=lambda row: -(row.confidence or 0))
    result = Accuracy(
        compute_accuracy(len(rows) - len(mistakes), len(rows)),
        character_accuracy=max(1 - edit_count / character_count, 0) if character_count else None,
        sure=len(accepted_rows),
        sure_correct=sum(row.correct for row in accepted_rows),
        model=reader.model.name,
        mistakes=[Record({key: row[key] for key in MISTAKE_KEYS}) for row in mistakes],
    )
    result.rows = rows
    return result


def _evaluate_image(
    reader: OcrPipeline, source: Source, expected_text: str, digits_only: bool
) -> Record:
    """Return the row that compares the text recognized in `source` with `expected_text`."""
    try:
        _, prediction = reader.read_image(source)
    except GridNotFoundError:
        prediction = Record(text=None, confidence=None, doubt="no-match")
    expected = expected_text
    actual = prediction.text or ""
    if digits_only or reader.grid:
        ignored = r"\D" if digits_only else r"\s"
        expected = re.sub(ignored, "", expected)
        actual = re.sub(ignored, "", actual)
    return Record(
        source=source.name,
        truth=expected_text,
        text=prediction.text,
        correct=expected == actual,
        edits=compute_edit_distance(expected, actual),
        length=len(expected),
        doubt=prediction.doubt,
        confidence=prediction.confidence,
    )


def compute_edit_distance(source: str, target: str) -> int:
    """Return the Levenshtein distance: the fewest edits that turn `source` into `target`."""
    target_codes = np.array([ord(character) for character in target])
    prefix_lengths = np.arange(len(target) + 1)
    costs = prefix_lengths  # from the part of `source` seen so far to each prefix of `target`
    for character in source:
        deletion_costs = costs + 1
        substitution_costs = costs[:-1] + (target_codes != ord(character))
        costs = np.append(deletion_costs[0], np.minimum(deletion_costs[1:], substitution_costs))
        costs = np.minimum.accumulate(costs - prefix_lengths) + prefix_lengths  # insertions
    return int(costs[-1])
