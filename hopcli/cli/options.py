"""Decorators for the options that several commands share. Each option is defined once."""

from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from hopcli.cli import values
from hopcli.cli.values import ParsedType
from hopcli.core.arrays import parse_shape
from hopcli.core.errors import HopcliError
from hopcli.core.validation import INK_CHOICES
from hopcli.engine.dynamics.options import TIE_RULES, UPDATE_SCHEDULES
from hopcli.engine.rivals import BASELINES
from hopcli.formats.writers import WRITERS

type Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

SHAPE = ParsedType("RxC", parse_shape)
NUMBER = ParsedType("NUMBER", values.parse_number)
FRACTION = ParsedType("FRACTION", values.parse_fraction)
LEVELS = ParsedType("LEVELS", values.parse_levels)
PATH = values.PathType(readable=False)

# The options in `dynamics` that have no effect unless the network runs.
RUN_OPTION_NAMES = ("order", "temperature", "anneal", "raw", "clamp", "max_steps")


def restrict_options(
    option_values: dict[str, Any], allowed_names: Collection[str], reason: str
) -> dict[str, Any]:
    """Return the entries of `option_values` that `allowed_names` lists.

    If the command line sets one of the other entries, raise HopcliError with its flag and `reason`.
    """
    reject_options(option_values.keys() - allowed_names, reason)
    return {name: option_values[name] for name in allowed_names}


def reject_options(names: Collection[str], reason: str) -> None:
    """Raise HopcliError with the flag and `reason` if the command line sets one of `names`."""
    context = click.get_current_context()
    for option in context.command.params:
        source = context.get_parameter_source(str(option.name))
        if source is ParameterSource.COMMANDLINE and option.name in names:
            raise HopcliError(f"{option.opts[-1]} {reason}")


def combine_options(*decorators: Decorator) -> Decorator:
    """Return one decorator that is equivalent to `decorators` listed from top to bottom."""

    def apply_decorators(command: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply_decorators


def add_input_options(required: bool = True) -> Decorator:
    """Add the INPUT arguments, which may be `required`, and the options that interpret them."""
    metavar = "INPUT..." if required else "[INPUT...]"
    return combine_options(
        click.argument("inputs", metavar=metavar, nargs=-1, required=required, type=PATH),
        click.option("--shape", type=SHAPE, help="Rows x columns of one input pattern."),
        click.option(
            "--ink",
            type=click.Choice(INK_CHOICES),
            help="Foreground polarity. In text grids, 1 and # are dark.",
        ),
        click.option(
            "--select",
            type=ParsedType("1-3,10", values.parse_selection),
            help="Use only these patterns, counted from 1.",
        ),
    )


def add_corruption_options(level_type: ParsedType, default_noise: str) -> Decorator:
    """Add an option of `level_type` per corruption type. `--help` shows `default_noise`."""
    help_texts = {
        "--noise": f"Flip each pixel with this probability. "
        f"[default: {default_noise}, if no other corruption is given]",
        "--flips": "Flip exactly this many pixels.",
        "--erase": "Erase each foreground pixel with this probability.",
        "--occlude": "Clear a block that covers this fraction of the pattern.",
        "--fill": "Fill a block that covers this fraction with foreground.",
        "--mask": "Mark a block that covers this fraction as unknown.",
        "--shift": "Translate by 1 to this many pixels in a random direction.",
        "--rotate": "Rotate by up to this many degrees (0 to 180), either way.",
        "--scale": "Scale each axis by a factor within this fraction of 1.",
    }
    return combine_options(
        *(click.option(flag, type=level_type, help=text) for flag, text in help_texts.items())
    )


def add_integer_option(flag: str, help_text: str, default: int | None = None) -> Decorator:
    """Add the integer option `flag`."""
    return click.option(
        flag, type=int, default=default, show_default=True, metavar="N", help=help_text
    )


def add_output_option(*flags: str, help_text: str) -> Decorator:
    """Add an option, spelled as any of `flags`, whose value is the Path of an output file."""
    path_type = values.PathType(path_type=Path, readable=False)
    return click.option(*flags, type=path_type, metavar="FILE", help=help_text)


def add_pattern_output_options(description: str) -> Decorator:
    """Add -o and --format, the fields of a `PatternOutput`. `description` names what is written."""
    suffixes = " ".join(WRITERS)
    format_names = [suffix.removeprefix(".") for suffix in WRITERS]
    return combine_options(
        click.option(
            "-o",
            "--output",
            type=PATH,
            help=f"Write {description}: {suffixes}, or DIRECTORY/ for one file each.",
        ),
        click.option(
            "--format",
            type=click.Choice(format_names),
            help="File format for -o DIRECTORY/. [default: txt]",
        ),
    )


def add_expect_option(metavar: str, condition: str) -> Decorator:
    """Add --expect. `condition` tells `--help` what must hold for the check to pass."""
    return click.option(
        "--expect",
        type=ParsedType(metavar, values.parse_nonempty_text),
        help=f"Exit with 1 unless {condition} and none is ambiguous.",
    )


seed = add_integer_option("--seed", "Random seed.", 0)
model = click.option(
    "-m",
    "--model",
    type=PATH,
    metavar="MODEL",
    help="A model file, builtin:digits or builtin:reader.",
)
force = click.option(
    "--force",
    is_flag=True,
    expose_value=False,  # Only the output guard reads it, from the context.
    callback=lambda context, _, value: context.meta.update(force=value),
    help="Overwrite files that are edited, or not hopcli's.",
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
update = click.option(
    "--update", type=click.Choice(UPDATE_SCHEDULES), help="Update schedule. [default: the model's]"
)
ties = click.option(
    "--ties",
    type=click.Choice(TIE_RULES),
    help="Tie rule: on a zero field, a neuron keeps its state or turns on.",
)
keep_diagonal = click.option(
    "--keep-diagonal", is_flag=True, help="Keep the diagonal weights (self-connections)."
)
raw = click.option("--raw", is_flag=True, help="Skip the input stage; do not preprocess probes.")
clamp = click.option("--clamp", is_flag=True, help="Clamp known pixels; update only unknown ones.")
min_confidence = click.option(
    "--min-confidence",
    type=FRACTION,
    help="Confidence below which a result is ambiguous. [default: 0.9]",
)
max_steps = add_integer_option("--max-steps", "Stop after this many steps.")
truth = click.option(
    "--truth",
    type=PATH,
    metavar="CSV",
    help="Ground truth for ocr, with the columns file,text.",
)
trajectory = click.option("--trajectory", is_flag=True, help="Show the intermediate states.")
csv = add_output_option("--csv", help_text="Write the table as CSV.")
plot = add_output_option("--plot", help_text="Write a chart: .png, .svg or .pdf.")
figure = add_output_option(
    "--figure", help_text="Draw the bitmaps (.png), or animate the trajectory (.gif)."
)
baseline = click.option(
    "--baseline",
    type=values.make_choice_list_type("baseline", BASELINES),
    help=f"Add feed-forward baselines: {', '.join(BASELINES)}.",
)
jobs = add_integer_option("--jobs", "Number of CPU cores to use. [default: auto]")

execution = combine_options(
    jobs,
    click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler's workers."),
)
ocr_constraints = combine_options(
    add_integer_option("--digits", "Digit count of the number to recognize."),
    click.option(
        "--crop",
        type=ParsedType("LEFT,TOP,RIGHT,BOTTOM", values.parse_box),
        help="Read only this region, in pixels.",
    ),
    click.option("--grid", type=SHAPE, help="Detect a ruled grid and read its cells."),
)
# The options of a run, except for --update, which `sweep` takes as a list.
dynamics = combine_options(
    ties,
    click.option(
        "--order",
        type=ParsedType("3,1,2", values.parse_selection),
        help="Neuron order for --update sequential, counted from 1.",
    ),
    click.option(
        "--temperature", type=NUMBER, default=0.0, help="Temperature of stochastic neurons."
    ),
    click.option("--anneal", is_flag=True, help="Anneal from --temperature to 0."),
    click.option("--gain", type=NUMBER, help="Sigmoid gain for --update continuous."),
    raw,
    clamp,
    max_steps,
    seed,
)
