"""Parse the keywords and sections of a TSPLIB file."""

import re

import numpy as np

from hopcli.core import limits
from hopcli.core.arrays import Array
from hopcli.core.errors import HopcliError, check_choice, report_decode_errors

SIGNATURE = re.compile(r"^[ \t]*(NODE_COORD_SECTION|TOUR_SECTION|EDGE_WEIGHT_[TS])", re.M)
METRICS = ("EUC_2D", "CEIL_2D", "MAN_2D", "MAX_2D", "ATT", "GEO", "EXPLICIT")
_MATRIX_FORMAT = re.compile(r"FULL_MATRIX|(UPPER|LOWER)(_DIAG)?_(ROW|COL)")


def parse_problem(text: str) -> tuple[str, int, str, Array | None]:
    """Return the metric, DIMENSION (or 0), coordinate table and explicit distances in `text`."""
    keywords = dict(re.findall(r"^[ \t]*([A-Z_]+)[ \t]*:[ \t]*(\w{1,20})", text, re.M))
    check_choice("TYPE", keywords.get("TYPE", "TSP"), ("TSP", "CVRP"))
    if metric := keywords.get("EDGE_WEIGHT_TYPE"):
        check_choice("EDGE_WEIGHT_TYPE", metric, METRICS)
    if "FIXED_EDGES_SECTION" in text:
        raise HopcliError("FIXED_EDGES_SECTION is unsupported; delete it to solve without it")
    with report_decode_errors("TSPLIB file"):
        city_count = int(keywords.get("DIMENSION", 0))
        limits.check_limit(city_count, limits.MAX_CITIES, "cities", "give a smaller problem")
        table = _extract_section(text, "NODE_COORD|DISPLAY_DATA", header="node x y")
        if metric != "EXPLICIT":
            return metric or "EUCLIDEAN", city_count, table, None
        weights = np.array(_extract_section(text, "EDGE_WEIGHT").split(), float)
    matrix_format = keywords.get("EDGE_WEIGHT_FORMAT", "")
    return metric, city_count, table, _build_matrix(weights, matrix_format, city_count)


def _extract_section(text: str, names: str, header: str = "") -> str:
    """Return `header` and the first section that matches `names`, at its lines, or else ""."""
    match = re.search(rf"^[ \t]*(?:{names})_SECTION.*((?:\n(?![ \t]*[A-Z]).*)*)", text, re.M)
    return "\n" * text.count("\n", 0, match.start()) + header + match[1] if match else ""


def _build_matrix(weights: Array, matrix_format: str, city_count: int) -> Array:
    """Return the symmetric (n, n) distances that `weights` list in `matrix_format`."""
    match = _MATRIX_FORMAT.fullmatch(matrix_format)
    if not match or city_count < 3:
        raise HopcliError("give a DIMENSION of 3 or more, and an EDGE_WEIGHT_FORMAT of a matrix")
    is_listed = np.tri(city_count, k=(0 if match[2] else -1) if match[1] else city_count) > 0
    if (match[1], match[3]) in (("UPPER", "ROW"), ("LOWER", "COL")):
        is_listed = is_listed.T
    if len(weights) != is_listed.sum():
        raise HopcliError(f"EDGE_WEIGHT_SECTION has {len(weights)} values; give {is_listed.sum()}")
    distances = np.zeros(is_listed.shape)
    distances.T[is_listed] = distances[is_listed] = weights
    np.fill_diagonal(distances, 0)
    if (distances != distances.T).any() or distances.min() < 0 or distances.max() > 1e100:
        raise HopcliError("EDGE_WEIGHT_SECTION is invalid; give symmetric distances of 0 or more")
    return distances
