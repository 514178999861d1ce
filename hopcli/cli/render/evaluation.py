"""Render the results of `evaluate` in the terminal, for recall and for OCR."""

from collections.abc import Sequence

from hopcli.cli.render import bitmaps, terminal
from hopcli.cli.render.confusion import render_confusion_matrix
from hopcli.cli.render.terminal import (
    BOLD,
    DIM,
    Block,
    Cell,
    format_interval,
    format_percent,
    render_table,
    render_text,
    truncate_start,
)
from hopcli.core.records import NO_ANSWER, Record
from hopcli.core.text import format_confidence, format_count
lazy from hopcli.cli.render.recall import render_headers
lazy from hopcli.experiments.evaluation import Evaluation

MAX_SHOWN_MISTAKES = 10
MAX_LARGE_COLUMNS = 7  # A wider bitmap is drawn compactly.
CAPTION_WIDTH = 12
MIN_SOURCE_WIDTH = 16


def show_evaluation(evaluation: Evaluation) -> None:
    """Print the confusion matrix, the most confident mistakes and the accuracy of `evaluation`."""
    rates = {
        true_label: counts.get(true_label, 0) / sum(counts.values())
        for true_label, counts in evaluation.confusion.items()
    }
    score_rows = [_render_score_row("accuracy", evaluation, BOLD)]
    score_rows += [
        _render_score_row(f"{score.rule} baseline", score) for score in evaluation.baselines
    ]
    terminal.print_blocks(
        render_headers(evaluation.recall_result),
        render_confusion_matrix(evaluation.confusion, rates),
        _render_recall_mistakes(evaluation),
        _render_score_table(score_rows),
    )


def show_ocr_evaluation(evaluation: Record) -> None:
    """Print the most confident mistakes and the accuracy of the OCR `evaluation`."""
    accepted_count = evaluation.sure
    accepted_accuracy = evaluation.sure_correct / accepted_count if accepted_count else None
    score_rows: list[list[Cell]] = [
        [
            render_text("accuracy", BOLD),
            render_text(format_percent(evaluation.accuracy), BOLD),
            format_interval(evaluation.low, evaluation.high),
            f"{evaluation.correct:,} of {evaluation.total:,}",
        ],
        [
            "accepted",
            format_percent(accepted_accuracy),
            "",
            f"{evaluation.sure_correct:,} of {accepted_count:,}",
        ],
        ["characters", format_percent(evaluation.character_accuracy), "", ""],
    ]
    terminal.print_blocks(
        [render_text(evaluation.model, DIM)],
        _render_ocr_mistakes(evaluation.mistakes),
        _render_score_table(score_rows),
    )


def _render_recall_mistakes(evaluation: Evaluation) -> Block:
    """Render the inputs of the first mistakes in `evaluation`, which are the most confident."""
    panels = []
    shown_indices = evaluation.mistake_indices[:MAX_SHOWN_MISTAKES]
    for mistake, input_index in zip(evaluation.mistakes, shown_indices, strict=False):
        batch, batch_index = evaluation.recall_result.probe_locations[input_index]
        bitmap = batch.probes.pixels[batch_index]
        column_count = bitmap.shape[1]
        true_label = truncate_start(mistake.truth, CAPTION_WIDTH)
        predicted_label = truncate_start(mistake.label or NO_ANSWER, CAPTION_WIDTH)
        panels.append(
            bitmaps.render_panel(
                render_text(f"{true_label} read as {predicted_label}", BOLD),
                bitmaps.render_bitmap(bitmap, large=column_count <= MAX_LARGE_COLUMNS),
                truncate_start(mistake.source, max(column_count, CAPTION_WIDTH)),
            )
        )
    return _add_mistakes_title(terminal.wrap_blocks(panels), len(evaluation.mistakes))


def _render_ocr_mistakes(mistakes: Sequence[Record]) -> Block:
    """List the first of `mistakes`, which are the most confident."""
    screen_width, _ = terminal.get_screen_size()
    source_width = max(screen_width / 3, MIN_SOURCE_WIDTH)
    rows = [
        [
            truncate_start(mistake.source, source_width),
            mistake.truth,
            mistake.text or NO_ANSWER,
            format_confidence(mistake.confidence),
        ]
        for mistake in mistakes[:MAX_SHOWN_MISTAKES]
    ]
    body = render_table(["image", "truth", "predicted", "confidence"], rows, "<<<>")
    return _add_mistakes_title(body, len(mistakes))


def _add_mistakes_title(body: Block, mistake_count: int) -> Block:
    """Return `body` under a title that gives `mistake_count`, or nothing if that is 0."""
    if not mistake_count:
        return []
    return [
        render_text(f"the most confident of {format_count(mistake_count, 'mistake')}", DIM),
        *body,
    ]


def _render_score_row(name: str, score: Record, style: str = "") -> list[Cell]:
    """Return the table row of `score`, with its `name` and accuracy in `style`."""
    return [
        render_text(name, style),
        render_text(f"{100 * score.accuracy:.2f}%", style),
        format_interval(score.low, score.high),
        f"{score.correct:,} of {score.total:,}",
    ]


def _render_score_table(rows: Sequence[Sequence[Cell]]) -> Block:
    return render_table(["", "", "95% CI", "correct"], rows, "<>>>")
