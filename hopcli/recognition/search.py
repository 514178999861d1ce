"""Find the lines of a picture, by asking of ever smaller blocks whether they read as one."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hopcli.core.arrays import Array
from hopcli.recognition import page_layout
from hopcli.recognition.alphabet import LETTER, MULTILINE
from hopcli.recognition.page import FILL, Page
from hopcli.recognition.page_layout import SMALL, Block
from hopcli.recognition.text_line import Region, TextLine
from hopcli.recognition.text_line_reader import TextLineReader

SIDE = 0.3  # the room at its ends, in its marks' heights
CROPPED = 0.5  # a picture whose marks have this share of its height may be one line as it stands
LEAST_HEIGHT = 8  # pixels, with the edges
LEAST_ASIDE = 12  # the same for small print beside a line
CREDIBLE = 0.5
LIKENESS = 0.4  # a mean confidence under this may be chance
BUSY = 0.5  # a page has a smaller share of edges; a texture is not searched for lines
DEPTH = 8  # times that a block may be cut


@dataclass(frozen=True, eq=False)
class Marks:
    """The edges in a picture, and what they form."""

    mask: Array

    @classmethod
    def of(cls, reader: TextLineReader) -> Marks:
        """In the shade that has the widest range."""
        clearest, *others = map(np.asarray, reader.channels)
        return cls(page_layout.marks(max(clearest, *others, key=np.ptp) if others else clearest))

    @cached_property
    def upright_rules(self) -> Array:
        return page_layout.rules(self.mask, 0)

    @cached_property
    def blocks(self) -> list[Block]:
        return _pieces(Block.around(page_layout.lettering(self.mask, self.upright_rules)))


def read_page(reader: TextLineReader, marks: Marks | None = None) -> Page:
    marks, height = marks or Marks.of(reader), reader.channels[0].height
    if marks.mask.mean() > BUSY:
        return Page(reader, [reader.read_region(reader.full_region)])
    blocks, whole = marks.blocks, None
    if not blocks or _extent(blocks) >= CROPPED * height:
        whole = reader.read_region(reader.full_region)
        if _is_one(whole, blocks) and not (_stacked(blocks, height) or _is_frame(whole, blocks)):
            return Page(reader, [whole, *_beside(reader, whole, blocks)])
    page = _searched(reader, marks)
    if not whole and _worth(page.readings) < CREDIBLE:  # its edges may be too soft to find
        whole = reader.read_region(reader.full_region)
    return (
        Page(reader, [whole])
        if whole and whole.expected_correct_digits >= _worth(page.readings)
        else page
    )


def lines_of(
    reader: TextLineReader, count: int, has_digits: bool
) -> tuple[TextLineReader, list[Region]]:
    """Where the lines of a labelled picture are. One that fills the picture need not be legible."""
    marks, filling = Marks.of(reader), CROPPED * reader.channels[0].height / 1.5
    if count == 1 and not (
        has_digits and marks.blocks and all(each.height < filling for each in marks.blocks)
    ):
        return reader, [reader.full_region]
    page = read_page(reader, marks)
    areas = [np.array([reading.region for reading in row]) for row in page.rows()]
    return page.reader, [(*each.min(axis=0)[:2], *each.max(axis=0)[2:]) for each in areas]


def _searched(reader: TextLineReader, marks: Marks) -> Page:
    """The lines of every block, but for those that the picture cuts through."""
    page = Page(reader, [])
    if slope := page_layout.skew(marks.mask):
        page, mask = page.straightened(marks.mask, slope)
        marks = Marks(mask)
    page = page.unruled(marks.upright_rules)
    tallest = max((each.height for each in marks.blocks), default=0)
    readings = [
        reading
        for block in marks.blocks
        if _is_inside(block, len(marks.mask)) or block.height == tallest
        for reading in _lines(page.reader, block, DEPTH)
    ]
    return Page(page.reader, [] if _is_chance(readings) else readings, page.back)


def _read(reader: TextLineReader, block: Block) -> TextLine:
    """The block as one line, with room round it."""
    down, across = block.height * (1 / FILL - 1) / 2, block.height * SIDE
    left, top = max(block.left - across, 0), max(block.top - down, 0)
    right, bottom = block.left + block.width + across, block.top + block.height + down
    width, height = reader.channels[0].size
    return reader.read_region((left, top, min(right, width), min(bottom, height)))


def _pieces(blocks: list[Block]) -> list[Block]:
    """Those that are tall enough to read."""
    return [piece for block in blocks for piece in block.apart() if piece.height >= LEAST_HEIGHT]


def _is_inside(block: Block, height: int) -> bool:
    """Whether a picture of this height cuts off neither its top nor its foot."""
    return 0 < block.top < height - block.height


def _is_one(reading: TextLine, blocks: list[Block]) -> bool:
    """Whether it read as one line. Lines too small to read may pass for a word, or for a 1."""
    if reading.contains_character(MULTILINE) or not (
        reading.numbers or reading.contains_character(LETTER)
    ):
        return False
    bands = (band for block in blocks for band in block.stacked() if band.height >= LEAST_HEIGHT)
    return reading.expected_correct_digits > 1 or not any(
        band.width > 3 * band.height for band in bands
    )


def _is_chance(readings: list[TextLine]) -> bool:
    """Whether all is faint likeness, such as any scene has if it is cut up far enough."""
    digits = sum(number.digit_count for reading in readings for number in reading.numbers)
    return _worth(readings) < LIKENESS * digits and all(
        each.expected_correct_digits < 1 for each in readings
    )


def _is_frame(reading: TextLine, blocks: list[Block]) -> bool:
    """Whether a lone 0 or letter may be a box or a ring round a number."""
    return (
        reading.expected_correct_digits <= 1
        and len(reading.tokens) < 4
        and any(inner.height >= LEAST_HEIGHT for block in blocks for inner in block.peeled())
    )


def _beside(reader: TextLineReader, reading: TextLine, blocks: list[Block]) -> list[TextLine]:
    """Numbers by a line that are so much smaller than the rest that they were taken for clutter."""
    small = (
        piece
        for block in blocks
        if SMALL * block.height > LEAST_ASIDE
        for piece in block.small_print()
        if not any(0 <= x - piece.left <= piece.width for x in reading.x_positions)
    )
    lines = [line for piece in small for line in piece.stacked() or [piece]]
    captions = (band for block in blocks for band in block.captions())
    lines += [band for band in captions if _is_inside(band, reader.channels[0].height)]
    found = (_read(reader, line) for line in lines if line.height >= LEAST_ASIDE)
    return [each for each in found if each.expected_correct_digits > 1]


def _stacked(blocks: list[Block], height: int) -> bool:
    """Whether one block lies above another, and the picture cuts neither off."""
    inner = [each for each in blocks if _is_inside(each, height)]
    lowest = max((each.top for each in inner), default=0)
    return any(each.top + each.height <= lowest for each in inner)


def _extent(blocks: list[Block]) -> int:
    return max(each.top + each.height for each in blocks) - min(each.top for each in blocks)


def _worth(readings: list[TextLine]) -> float:
    return sum(reading.expected_correct_digits for reading in readings)


def _lines(reader: TextLineReader, block: Block, depth: int) -> list[TextLine]:
    reading = _read(reader, block)
    is_line = _is_one(reading, [block])
    if not depth or (
        is_line and reading.confidence >= CREDIBLE and not _is_frame(reading, [block])
    ):
        return [reading, *_beside(reader, reading, [block])]
    pieces = _pieces(block.peeled() if is_line else block.divided())
    inner = [each for piece in pieces for each in _lines(reader, piece, depth - 1)]
    return max([reading], inner, key=_worth)
