"""The maximum sizes of inputs. docs/formats.md lists them for users."""

from hopcli.core.errors import HopcliError

MAX_MATRIX_NEURONS = 4_096  # for rules that store an N x N matrix
MAX_TRAINED_NEURONS = 2_048  # for rules that train that matrix iteratively
MAX_NEURONS = 65_536
MAX_PATTERNS = 1_000_000
MAX_TOTAL_PIXELS = 400_000_000  # in all the patterns of one file or command
MAX_IMAGE_PIXELS = 120_000_000
MAX_FILE_BYTES = 256 * 2**20  # both on disk and after decompression
MAX_MODEL_BYTES = 512 * 2**20
MAX_LINES = 20_000_000
MAX_NON_DATA_LINES = 10_000  # non-data lines in a text file, beyond three per row of pixels
MAX_LINE_LENGTH = 50_000_000
MAX_NESTING_DEPTH = 16  # of brackets in a file, and of directories
MAX_LABEL_LENGTH = 256
MAX_ENUMERATED_NEURONS = 20  # for listing every state of a network
MAX_RANGE_VALUES = 1_000  # values in one start:stop:step range
MAX_TRIALS = 1_000_000_000
MAX_STEPS = 1_000_000
MAX_BASELINE_CLASSES = 1_000  # for a feed-forward baseline
MAX_FIGURE_INPUTS = 40
MAX_DIGITS = 100  # in the required digit count of a number
MAX_GRID_SIDE = 30
MAX_BASIN_PATTERNS = 1_000  # patterns whose basin radii are measured
MAX_CITIES = 100
MAX_CITY_FILE_BYTES = 2**20


def check_limit(count: int, limit: int, description: str, hint: str) -> None:
    """Raise an error that ends with `hint` if the `count` of `description` exceeds `limit`."""
    if count > limit:
        raise HopcliError(f"{count:,} {description} exceed the limit of {limit:,}; {hint}")


def check_patterns(pattern_count: int, size: int) -> None:
    """Raise an error if `pattern_count` patterns of `size` pixels each exceed a limit."""
    hint = "process fewer patterns at a time"
    check_limit(pattern_count, MAX_PATTERNS, "patterns", hint)
    check_limit(pattern_count * size, MAX_TOTAL_PIXELS, "pixels in total", hint)
