"""Define the kinds of training line, and the mixtures in which they are sampled."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from hopcli.training.lines import pen, segments, texts, typeset
from hopcli.training.lines.camera import CameraSettings
from hopcli.training.lines.line import Line
from hopcli.training.lines.rng import LineRng

PRINT_CAMERA = CameraSettings()
SHARP_CAMERA = CameraSettings(max_blur=1.1, max_noise=0.05, glare_probability=0.15)
DISPLAY_CAMERA = CameraSettings(
    stretch=(0.7, 2.1),
    slant=(-0.06, 0.35),
    tilt_std=0.04,
    text_height=(0.45, 1.02),
    side_margin=(-0.02, 0.6),
    max_blur=2.5,
    max_noise=0.2,
    glare_probability=0.7,
)
STENCIL_CAMERA = CameraSettings(
    stretch=(0.65, 1.4),
    slant=(-0.08, 0.15),
    tilt_std=0.03,
    text_height=(0.5, 0.97),
    side_margin=(-0.02, 0.25),
    max_blur=2.2,
    max_noise=0.18,
    glare_probability=0.5,
)
HANDWRITING_CAMERA = CameraSettings(
    stretch=(0.7, 1.45), slant=(-0.2, 0.6), tilt_std=0.035, text_height=(0.45, 1.02), max_blur=1.3
)
CELL_CAMERA = CameraSettings(
    stretch=(0.75, 1.3),
    slant=(-0.08, 0.08),
    tilt_std=0.03,
    text_height=(0.36, 0.8),
    side_margin=(0.12, 0.35),
    max_blur=3.2,
    max_noise=0.15,
    glare_probability=0.4,
)


@dataclass(frozen=True)
class ClutterProbabilities:
    """The probability that a line gets each type of clutter."""

    specks: float = 0.22
    ruled_line: float = 0.1
    border: float = 0.08
    pen_mark: float = 0.02
    circuit_board: float = 0.05
    guilloche: float = 0.06
    scene: float = 0.06  # if the line has no guilloche
    background: float = 0.04  # reflections, or a display's bezel


@dataclass(frozen=True)
class LineKind:
    """The generators and the parameters of one kind of line."""

    generate_text: Callable[[LineRng], str]
    render_text: Callable[[str, LineRng], Line]
    camera: CameraSettings
    clutter: ClutterProbabilities = ClutterProbabilities()
    is_display: bool = False  # a display may have a bezel, and never has an adjacent line
    is_cell: bool = False  # a grid cell never holds several lines


_render_monospaced = partial(typeset.render_print, font_category="monospaced")

LINE_KINDS = frozendict(
    printed=LineKind(texts.generate_printed_text, typeset.render_print, PRINT_CAMERA),
    monospaced=LineKind(texts.generate_printed_text, _render_monospaced, PRINT_CAMERA),
    thermal=LineKind(
        texts.generate_printed_text,
        typeset.render_thermal_print,
        replace(PRINT_CAMERA, stretch=(0.5, 1.45)),
    ),
    dot_matrix=LineKind(texts.generate_printed_text, typeset.render_dot_matrix, PRINT_CAMERA),
    script=LineKind(
        texts.generate_printed_text,
        partial(typeset.render_print, font_category="script"),
        replace(HANDWRITING_CAMERA, slant=(-0.2, 0.3)),
        ClutterProbabilities(guilloche=0.4),
    ),
    display=LineKind(
        texts.generate_display_text,
        segments.render_segments,
        DISPLAY_CAMERA,
        ClutterProbabilities(border=0.2, circuit_board=0.15, scene=0.2, background=0.55),
        is_display=True,
    ),
    stencil=LineKind(
        texts.generate_display_text,
        partial(segments.render_segments, is_stencil=True),
        STENCIL_CAMERA,
        ClutterProbabilities(circuit_board=0.6, scene=0.3, background=0.5),
    ),
    handwritten=LineKind(
        texts.generate_handwritten_text,
        pen.render_handwriting,
        HANDWRITING_CAMERA,
        ClutterProbabilities(ruled_line=0.45, guilloche=0.55),
    ),
    printed_cell=LineKind(
        texts.generate_digit,
        typeset.render_print,
        CELL_CAMERA,
        ClutterProbabilities(border=0.75),
        is_cell=True,
    ),
    ambiguous=LineKind(texts.generate_ambiguous_text, typeset.render_print, SHARP_CAMERA),
    ambiguous_monospaced=LineKind(texts.generate_ambiguous_text, _render_monospaced, SHARP_CAMERA),
    degraded=LineKind(
        texts.generate_number,
        typeset.render_degraded_print,
        replace(SHARP_CAMERA, text_height=(0.6, 1), tilt_std=0.025),
    ),
    open_segments=LineKind(
        texts.generate_display_text,
        partial(segments.render_segments, has_open_corners=True),
        replace(SHARP_CAMERA, slant=(-0.03, 0.2)),
    ),
    handwritten_cell=LineKind(
        texts.generate_digit,
        pen.render_handwriting,
        replace(CELL_CAMERA, slant=(-0.2, 0.4), max_blur=2),
        ClutterProbabilities(border=0.6),
        is_cell=True,
    ),
)

# A mixture gives the relative frequency of each of LINE_KINDS, and of "empty" images with no text.
MAIN_MIXTURE = frozendict(
    printed=14,
    monospaced=7,
    thermal=14,
    dot_matrix=4,
    script=4,
    display=21,
    stencil=8,
    handwritten=21,
    printed_cell=4,
    handwritten_cell=1,
    empty=6,
)
FINAL_MIXTURE = MAIN_MIXTURE | frozendict(
    ambiguous=17, ambiguous_monospaced=3, degraded=16, open_segments=6, printed_cell=7, stencil=11
)
