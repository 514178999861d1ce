"""The entry point. A command's module, and NumPy with it, is imported only when it runs."""

import atexit
import gc
import os
import signal
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib import import_module
lazy from difflib import get_close_matches

import click

from hopcli.cli.render.messages import print_to_stderr, replace_parameters_with_flags, report_error
from hopcli.cli.streams import configure_streams, discard_stream, is_broken_pipe
from hopcli.core.errors import HopcliError, HopcliWarning
from hopcli.core.version import VERSION

# The sections of `hopcli --help`: title → command name → summary.
HELP_SECTIONS = frozendict(
    {
        "Storage and recall": {
            "store": "Build a model from patterns or from explicit weights.",
            "corrupt": "Corrupt patterns with noise, occlusion or shifts.",
            "recall": "Run the network on patterns or images.",
            "energy": "Compare the energy of inputs and stored patterns.",
        },
        "Inspection and recognition": {
            "demo": "Corrupt and recall the ten built-in digits.",
            "show": "Display patterns, or convert them to another format.",
            "inspect": "Report a model's stability, weights, basins and attractors.",
            "ocr": "Recognize numbers, displays and grids in images.",
        },
        "Experiments": {
            "sweep": "Measure the recall rate against the corruption level.",
            "capacity": "Measure the storage capacity of a rule on random patterns.",
            "evaluate": "Measure accuracy on labeled inputs.",
            "tsp": "Find a short tour with a Hopfield-Tank network.",
        },
    }
)
COMMANDS = frozendict(
    {name: summary for section in HELP_SECTIONS.values() for name, summary in section.items()}
)

EXIT_FAILED_CHECK = 1
EXIT_BAD_INPUT = 2
EXIT_INTERRUPTED = 130
EXIT_BROKEN_PIPE = 141

MAX_LISTED_FAILURES = 50
MMAP_THRESHOLD_BYTES = 30 * 2**20
GC_ALLOCATION_THRESHOLD = 100_000


class LazyCommandGroup(click.Group):
    """A group that imports a command on first use and converts exceptions to exit codes."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command = getattr(import_module(f"hopcli.cli.commands.{cmd_name}"), cmd_name)
        command.short_help = COMMANDS[cmd_name]
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        """Find the command named by `args[0]`, rejecting a misspelling or a repeated option."""
        if ctx.resilient_parsing:  # Shell completion must not fail on an incomplete line.
            return super().resolve_command(ctx, args)
        if args[0] not in COMMANDS and (matches := get_close_matches(args[0], COMMANDS, n=1)):
            ctx.fail(f"No such command {args[0]!r}. Did you mean {matches[0]!r}?")
        name, command, arguments = super().resolve_command(ctx, args)
        if command:
            ctx.meta["arguments"] = list(arguments)  # The output guard reads their order.
            _reject_repeated_options(click.Context(command, ctx, name), arguments)
        return name, command, arguments

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """List the commands by section, without importing any of them."""
        name_width = max(map(len, COMMANDS))
        for title, summaries in HELP_SECTIONS.items():
            rows = [(name.ljust(name_width), summary) for name, summary in summaries.items()]
            with formatter.section(title):
                formatter.write_dl(rows)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Parse the group's own options, of which --help and --version write to stdout."""
        with _convert_errors_to_exit_codes(ctx):
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> None:
        """Run the command, and print its warnings and errors without a traceback."""
        with (
            _convert_errors_to_exit_codes(ctx),
            warnings.catch_warnings(action="always", category=HopcliWarning),
        ):
            warnings.showwarning = _print_warning
            super().invoke(ctx)
            sys.stdout.flush()


@click.group(
    cls=LazyCommandGroup,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(VERSION, prog_name="hopcli")
def cli() -> None:
    """\b
    Examples:
      hopcli demo
      hopcli store builtin:digits -o digits.npz
      hopcli corrupt builtin:digits/3 --noise 0.2 -o noisy.png
      hopcli recall noisy.png -m digits.npz --trajectory
      hopcli recall photo.jpg

    Digit recognition with Hopfield networks. An INPUT is a text, image or array file, a directory,
    - for standard input, builtin:digits, builtin:letters, builtin:seven-segment, or P random
    patterns: random:P[,A][,seed=S], where A is the fraction of foreground pixels.
    """


def main() -> None:
    """Configure the process and run the command line."""
    _configure_performance()
    configure_streams()
    # Third-party warnings about malformed files do not help users. Filters from -W come first.
    warnings.simplefilter("ignore", append=True)
    # SIGTERM raises KeyboardInterrupt, so that partially written files are removed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        cli(prog_name="hopcli")
    except OSError:  # click could not write a usage error to stderr.
        discard_stream(sys.stderr)
        sys.exit(EXIT_BAD_INPUT)


def exit_on_failures(failures: Iterable[str]) -> None:
    """Print the `failures` of a check that the user requested and exit, if there are any."""
    messages = list(failures)
    if not messages:
        return
    sys.stdout.flush()  # The results must precede the failures.
    for message in messages[:MAX_LISTED_FAILURES]:
        print_to_stderr(f"Failed: {message}")
    if len(messages) > MAX_LISTED_FAILURES:
        print_to_stderr(f"and {len(messages) - MAX_LISTED_FAILURES:,} more")
    exit_with_code(EXIT_FAILED_CHECK)


def exit_with_code(code: int) -> None:
    """Exit with `code`, flushing stdout first, while a broken pipe can still be handled."""
    sys.stdout.flush()
    raise SystemExit(code)


def _configure_performance() -> None:
    """Tune BLAS, the allocator and the garbage collector for a short-lived process."""
    # Most matrix products are small. BLAS threads gain little on them, and are very slow under
    # CPU contention.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # glibc returns each large freed array to the kernel, so the next one must be paged in again.
    # Freeing one larger block raises its mmap threshold permanently. The block is never touched.
    bytes(MMAP_THRESHOLD_BYTES)
    # Scanning the objects that imports create only slows start-up and shutdown.
    gc.set_threshold(GC_ALLOCATION_THRESHOLD)
    atexit.register(gc.freeze)


@contextmanager
def _convert_errors_to_exit_codes(context: click.Context) -> Iterator[None]:
    """Report an expected exception of the block in one line, and exit `context` with its code."""
    try:
        yield
        return
    except KeyboardInterrupt:
        context.exit(EXIT_INTERRUPTED)
    except HopcliError as error:
        report_error(error)
    except MemoryError:
        report_error("out of memory; use fewer or smaller patterns")
    except OSError as error:
        discard_stream(sys.stdout)
        if is_broken_pipe(error):
            context.exit(EXIT_BROKEN_PIPE)
        report_error(f"{error.strerror or error}; check the disk and the output destination")
    context.exit(EXIT_BAD_INPUT)


def _reject_repeated_options(context: click.Context, arguments: list[str]) -> None:
    """Raise UsageError if `arguments` give an option two values; click would keep only the last."""
    _, _, parameters = context.command.make_parser(context).parse_args(list(arguments))
    for parameter in parameters:
        takes_value = isinstance(parameter, click.Option) and not parameter.is_flag
        if takes_value and parameters.count(parameter) > 1:
            hint = "give it once, with commas if it takes a list"
            raise click.UsageError(f"{parameter.opts[-1]} is given twice; {hint}", context)


def _print_warning(message: Warning | str, *_arguments: object, **_keywords: object) -> None:
    """Replace `warnings.showwarning`: print `message` without its category or source location."""
    print_to_stderr(replace_parameters_with_flags(message))
