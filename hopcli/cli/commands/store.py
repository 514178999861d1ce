"""The `hopcli store` command."""

from pathlib import Path
from typing import Any

import click

from hopcli.api.model import MAX_LISTED_LABELS, Model
from hopcli.api.store_inputs import store_inputs, store_labeled_images, store_weights_file
from hopcli.cli import options, values
from hopcli.cli.guard import OutputGuard
from hopcli.cli.render.messages import (
    print_json,
    print_to_stderr,
    show_progress,
    warn_if_asymmetric,
)
from hopcli.core.errors import HopcliError
from hopcli.core.text import escape_control_characters, format_count
from hopcli.engine.rules.registry import CUSTOM_RULE_PLACEHOLDER, RULE_NAMES
from hopcli.experiments.inspection import find_unstable_labels, suggest_stable_rule
from hopcli.formats.model_file import NETWORK_MODEL_KIND, NUMBER_MODEL_KIND
lazy from hopcli.cli.render.model import show_stored_model


@click.command()
@options.add_input_options(required=False)
@options.add_output_option(
    "-o", "--output", help_text="Save the model to this file, such as digits.npz."
)
@click.option(
    "--rule",
    type=values.make_rule_type(RULE_NAMES),
    help=f"Storage rule: {', '.join(RULE_NAMES)}, or {CUSTOM_RULE_PLACEHOLDER} for a custom "
    "rule. [default: auto]",
)
@click.option("--beta", type=options.NUMBER, help="Inverse temperature of --rule dense.")
@options.keep_diagonal
@click.option(
    "--fit",
    type=options.SHAPE,
    help="Crop, deskew and scale the foreground, when storing and at recall.",
)
@click.option("--add", is_flag=True, help="Add the patterns to the model at -o.")
@click.option(
    "--targets", type=options.PATH, metavar="INPUT", help="Targets to pair with the patterns."
)
@click.option("--target-shape", type=options.SHAPE, help="Rows x columns of one target.")
@click.option(
    "--weights", type=options.PATH, metavar="FILE", help="Load the network from TOML or JSON."
)
@options.truth
@options.update
@options.ties
@options.seed
@options.force
@options.as_json
def store(
    inputs: tuple[str, ...],
    output: Path | None,
    add: bool,
    weights: str | None,
    truth: str | None,
    as_json: bool,
    **store_options: Any,
) -> None:
    """\b
    Examples:
      hopcli store builtin:digits -o digits.npz
      hopcli store my-digits/ --rule hebb -o hebb.npz
      hopcli store photos/ --fit 20x20 -o hand.npz
      hopcli store keys/ --targets values/ --rule bam -o pairs.npz
      hopcli store --weights three.toml -o three.npz
      hopcli store cheques/ --truth cheques/truth.csv -o hand.npz

    Build a model and report which patterns are stable. --update and --ties become its defaults.
    With --truth, fine-tune a model for `ocr` on images of multi-digit numbers.
    """
    targets = store_options["targets"]
    pattern_inputs = inputs if targets is None else (*inputs, targets)
    guard = OutputGuard(pattern_inputs, weights, truth, images_only=bool(truth and inputs))
    if output is None:
        _check_for_missing_output_flag(inputs)
    guard.claim_model(output, NUMBER_MODEL_KIND if truth else NETWORK_MODEL_KIND, add)
    if add and output is None:
        raise HopcliError("--add requires -o with the model to add to")
    if weights is None and not inputs:
        raise HopcliError(
            "give the patterns to store, as in `hopcli store builtin:digits`, or --weights FILE"
        )

    if truth:
        ocr_options = options.restrict_options(
            store_options | {"weights": weights}, ["ink"], "is for bitmaps; omit it with --truth"
        )
        _store_ocr_model(inputs, truth, output, add, ocr_options["ink"], as_json)
        return
    if not weights:
        if targets is None:
            options.reject_options(
                ["target_shape"], "applies only to --targets; add that, or omit it"
            )
        model = store_inputs(inputs, output, add=add, **store_options)
    elif inputs:
        raise HopcliError("--weights defines the entire network; omit INPUT")
    else:
        default_options = options.restrict_options(
            store_options | {"add": add},
            ["update", "ties"],
            "does not apply, since --weights defines the entire network; omit it",
        )
        model = store_weights_file(weights, output, **default_options)

    if as_json:
        print_json(model.build_summary())
    else:
        is_rule_implied = bool(weights or targets or add or store_options["beta"])
        is_auto_rule = store_options["rule"] in (None, "auto") and not is_rule_implied
        show_stored_model(model, is_auto_rule, output)
    warn_if_asymmetric(model)
    _warn_about_unstable_patterns(model)


def _check_for_missing_output_flag(inputs: tuple[str, ...]) -> None:
    """Raise HopcliError if the last of several `inputs` looks like the model file to create."""
    if len(inputs) > 1 and inputs[-1].endswith(".npz") and not Path(inputs[-1]).exists():
        raise HopcliError(f"{inputs[-1]}: no such file; to save the model there, put -o before it")


def _store_ocr_model(
    inputs: tuple[str, ...],
    truth: str,
    model_path: Path | None,
    add: bool,
    ink: str | None,
    as_json: bool,
) -> None:
    """Run `store --truth` and print its summary."""
    if model_path is None:
        raise HopcliError("--truth requires -o with a path for the model, such as hand.npz")
    with show_progress("fine-tune") as progress:
        summary = store_labeled_images(
            inputs, truth, model_path, add=add, ink=ink, progress=progress
        )
    if as_json:
        print_json(summary)
    else:
        usage = f"hopcli ocr IMAGE -m {escape_control_characters(str(model_path))}"
        print(f"Fine-tuned on {format_count(summary.lines, 'line')}. Use it with: {usage}")


def _warn_about_unstable_patterns(model: Model) -> None:
    """List the unstable patterns of `model` on stderr, with a rule that would make them stable."""
    labels = find_unstable_labels(model)
    if not labels:
        return
    label_list = ", ".join(labels[:MAX_LISTED_LABELS])
    if len(labels) > MAX_LISTED_LABELS:
        label_list += f" and {len(labels) - MAX_LISTED_LABELS:,} more"
    rule = suggest_stable_rule(model)
    hint = f" --rule {rule} or auto stabilizes them." if rule else ""
    print_to_stderr(f"Not stable: {label_list}.{hint}")
