"""The `hopcli evaluate` command."""

import os
from pathlib import Path
from typing import Any

import click

import hopcli
from hopcli.cli import options
from hopcli.cli.guard import OutputGuard
from hopcli.cli.main import exit_on_failures
from hopcli.cli.outputs import write_csv
from hopcli.cli.render.messages import print_json, show_progress, warn_if_asymmetric
from hopcli.core.errors import HopcliError
from hopcli.experiments.evaluation import Evaluation
lazy from hopcli.cli.render.evaluation import show_evaluation, show_ocr_evaluation

OCR_ONLY_OPTIONS = frozenset({"truth", "digits_only", "digits", "crop", "grid"})
OCR_OPTIONS = OCR_ONLY_OPTIONS | {"model", "ink", "min_confidence"}


@click.command()
@options.add_input_options()
@options.model
@options.update
@options.dynamics
@options.min_confidence
@options.baseline
@options.truth
@click.option(
    "--digits-only",
    is_flag=True,
    help="With --truth, ignore decimal points, commas, signs and spaces.",
)
@options.ocr_constraints
@click.option(
    "--min-accuracy", type=options.FRACTION, help="Exit with 1 if the model's accuracy is lower."
)
@options.csv
@options.jobs
@options.force
@options.as_json
def evaluate(
    inputs: tuple[str, ...],
    min_accuracy: float | None,
    csv: Path | None,
    as_json: bool,
    **evaluate_options: Any,
) -> None:
    """\b
    Examples:
      hopcli evaluate photos/
      hopcli evaluate t10k-images-idx3-ubyte.gz -m hand.npz --baseline nearest,mlp
      hopcli evaluate probes.csv -m digits.npz --min-accuracy 0.95
      hopcli evaluate receipts/ --truth receipts/truth.csv

    Measure accuracy on labeled inputs, such as a directory with one subdirectory per label. An
    input that gets no label counts as an error. With --truth, score `ocr` by exact string match.
    """
    truth = evaluate_options["truth"]
    guard = OutputGuard(inputs, evaluate_options["model"], truth, images_only=bool(truth))
    guard.claim_csv(csv)
    applicable_options = _select_applicable_options(inputs, evaluate_options)
    with show_progress("evaluate") as progress:
        result = hopcli.evaluate(*inputs, progress=progress, **applicable_options)
    if isinstance(result, Evaluation):
        warn_if_asymmetric(*result.recall_result.models)

    write_csv(csv, result.rows)
    if as_json:
        print_json(result)
    elif isinstance(result, Evaluation):
        show_evaluation(result)
    else:
        show_ocr_evaluation(result)
    if min_accuracy and result.accuracy < min_accuracy:
        exit_on_failures([f"accuracy {result.accuracy:.6g} is below {min_accuracy:g}"])


def _select_applicable_options(
    inputs: tuple[str, ...], option_values: dict[str, Any]
) -> dict[str, Any]:
    """Return the `option_values` for OCR if --truth is given, and otherwise those for recall.

    An option of the other mode is an error, and so is a truth.csv in `inputs` without --truth.
    """
    if option_values["truth"]:
        return options.restrict_options(
            option_values, OCR_OPTIONS, "is for single digits; omit it with --truth"
        )
    for name in inputs:
        truth_path = Path(name, "truth.csv")
        if os.path.lexists(truth_path):
            raise HopcliError(
                f"the inputs look like multi-digit numbers; add --truth {truth_path}, "
                "or move that file"
            )
    recall_options = option_values.keys() - OCR_ONLY_OPTIONS
    return options.restrict_options(
        option_values, recall_options, "is for multi-digit numbers; give --truth too"
    )
