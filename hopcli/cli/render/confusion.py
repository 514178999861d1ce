"""Render a confusion matrix in the terminal."""

from collections import Counter
from collections.abc import Mapping

from hopcli.cli.render.terminal import (
    DIM,
    FAILURE,
    SUCCESS,
    Block,
    Cell,
    format_percent,
    render_table,
    render_text,
    select_glyphs,
)

MAX_MATRIX_LABELS = 30  # With more labels, the most frequent confusions are listed instead.
MAX_LISTED_CONFUSIONS = 10


def render_confusion_matrix(
    counts: Mapping[str, Mapping[str, int]], rates: Mapping[str, float]
) -> Block:
    """Render `counts[true label][predicted label]`, with a row for each true label.

    The last column shows `rates`, the fraction of correct predictions for each true label.
    """
    pair_counts = {
        (true_label, predicted_label): count
        for true_label, row in counts.items()
        for predicted_label, count in row.items()
    }
    true_labels = sorted(counts, key=lambda label: (len(label), label))  # So 9 precedes 10.
    other_labels = {predicted_label for _, predicted_label in pair_counts} - set(true_labels)
    predicted_labels = true_labels + sorted(other_labels)
    if len(predicted_labels) > MAX_MATRIX_LABELS:
        return _render_frequent_confusions(pair_counts)

    def render_count(true_label: str, predicted_label: str) -> Cell:
        count = pair_counts.get((true_label, predicted_label))
        if not count:
            return render_text(select_glyphs("·", "."), DIM)
        return render_text(str(count), SUCCESS if true_label == predicted_label else FAILURE)

    rows = [
        [
            true_label,
            *(render_count(true_label, predicted_label) for predicted_label in predicted_labels),
            format_percent(rates[true_label]),
        ]
        for true_label in true_labels
    ]
    alignments = "<" + ">" * (len(predicted_labels) + 1)
    return render_table(["true", *predicted_labels, "rate"], rows, alignments)


def _render_frequent_confusions(pair_counts: Mapping[tuple[str, str], int]) -> Block:
    """List the most frequent (true label, predicted label) pairs whose labels differ."""
    errors = Counter({pair: count for pair, count in pair_counts.items() if pair[0] != pair[1]})
    rows = [[*pair, str(count)] for pair, count in errors.most_common(MAX_LISTED_CONFUSIONS)]
    return render_table(["true", "predicted", "count"], rows, "<<>")
