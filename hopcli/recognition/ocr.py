"""`hopcli.ocr`: read the numbers in images, and return one record for each image."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from os import PathLike
from typing import Any

import numpy as np

from hopcli.core.arrays import Shape
from hopcli.core.errors import HopcliError, prefix_errors
from hopcli.core.records import MIN_CONFIDENCE, NO_ANSWER, ProgressCallback, Record
from hopcli.core.text import format_count
from hopcli.core.threads import single_threaded_blas
from hopcli.core.validation import (
    Validator,
    validate_arguments,
    validate_box,
    validate_callable,
    validate_digit_count,
    validate_fraction,
    validate_grid,
    validate_ink,
    validate_path,
)
from hopcli.formats import model_file
from hopcli.formats.ocr_images import Box, OcrImage, find_images, read_ocr_image
from hopcli.formats.sources import ErrorHandler, Source, report_errors
from hopcli.recognition.layout_penalties import apply_layout_penalties
from hopcli.recognition.number_model import NumberModel
from hopcli.recognition.page import Page
from hopcli.recognition.search import read_page
from hopcli.recognition.text_line import Number, TextLine
from hopcli.recognition.text_line_reader import TextLineReader
lazy from hopcli.core.notebook import render_table, render_titled
lazy from hopcli.recognition.cells import read_cells

type ModelSource = NumberModel | str | PathLike[str] | None  # None is "builtin:numbers"

OCR_VALIDATORS = frozendict[str, Validator](
    digits=validate_digit_count,
    crop=validate_box,
    grid=validate_grid,
    ink=validate_ink,
    min_confidence=validate_fraction,
)
CSV_KEYS = ("source", "text", "confidence", "doubt")
CONFIDENCE_DECIMALS = 6
MAX_REPR_RECORDS = 10
MAX_REPR_TEXT_LENGTH = 40


class OcrResults(list[Record]):
    """The result of `hopcli.ocr`: a list with one record for each image."""

    @property
    def rows(self) -> list[Record]:
        """The records without their boxes, as in the CSV."""
        return [Record({key: record[key] for key in CSV_KEYS}) for record in self]

    def __repr__(self) -> str:
        texts = [
            repr(format_answer(record)[:MAX_REPR_TEXT_LENGTH]) for record in self[:MAX_REPR_RECORDS]
        ]
        if len(self) > MAX_REPR_RECORDS:
            texts.append("...")
        return f"<ocr of {format_count(len(self), 'image')}: {', '.join(texts)}>"

    def _repr_html_(self) -> str:
        return render_titled(self, render_table(self.rows, len(self)))


def format_answer(record: Record) -> str:
    """Return the text of `record` in short form: 12.5, or 12.5? if ambiguous, or ? for none."""
    text = record.text or ""
    return text + NO_ANSWER if record.doubt else text


@validate_arguments(**OCR_VALIDATORS, on_error=validate_callable, progress=validate_callable)
def ocr(
    *images: Any,
    model: ModelSource = None,
    digits: int | None = None,
    crop: Box | None = None,
    grid: Shape | str | None = None,
    ink: str | None = None,
    min_confidence: float = MIN_CONFIDENCE,
    on_error: ErrorHandler | None = None,
    progress: ProgressCallback | None = None,
) -> OcrResults:
    """Read the printed, handwritten or displayed numbers in images, as `hopcli ocr` does.

    Args:
        *images: Paths of image files or of directories, Pillow images, arrays of shape
            (rows, columns) or (rows, columns, 3), or lists of these.
        model: A model from `hopcli.store(..., truth=)`, or the path of one. The default is
            "builtin:numbers".
        digits: Return only the numbers with this many digits or, if there are none, the text line
            that best decodes as one. It cannot be combined with `grid`.
        crop: Read only the box (left, top, right, bottom), in the upright image's pixels.
        grid: Find a ruled grid of (rows, columns) cells, also written as "9x9", and read one digit
            or none in each cell.
        ink: The polarity of the digits, "dark" or "light". By default it is detected.
        min_confidence: A text with a lower confidence gets the `doubt` "ambiguous".
        on_error: A function that receives the HopcliError of each image that cannot be read, after
            which the other images are processed. By default the error is raised.
        progress: A function that receives the number of processed images and their total.

    Returns:
        A list with one record for each image. A record has `source`, `text`, `confidence`, `doubt`
        (None, "ambiguous" or "no-match"), `characters` and `numbers`. The last two are lists of
        records with `text`, `confidence` and `box`. In `text`, a space separates numbers and a
        newline separates text lines; it is None if there is no number. With `grid`, it holds the
        cells row by row, with "." for an empty one.

    Raises:
        HopcliError: If an argument is invalid, or an image cannot be read or lacks the `grid`.

    Example:
        >>> import hopcli
        >>> from PIL import Image, ImageDraw
        >>> image = Image.new("L", (260, 60), "white")
        >>> ImageDraw.Draw(image).text((14, 6), "Total: $12.50", font_size=40)
        >>> hopcli.ocr(image)[0].text
        '12.50'
    """
    pipeline = OcrPipeline.from_options(
        model, digits=digits, crop=crop, grid=grid, ink=ink, min_confidence=min_confidence
    )
    results = pipeline.read_images(find_images(images), on_error, progress)
    return OcrResults(record for _, record in results)


def resolve_number_model(model: ModelSource) -> NumberModel:
    """Return `model` if it is loaded, or else the model that it names."""
    if isinstance(model, NumberModel):
        return model
    name = model_file.NUMBERS_MODEL if model is None else validate_path("model", model)
    return _load_builtin_model() if name == model_file.NUMBERS_MODEL else _load_model(name)


def _load_model(name: str) -> NumberModel:
    return model_file.read_model(name, partial(NumberModel.from_archive, name))


@cache
def _load_builtin_model() -> NumberModel:
    return _load_model(model_file.NUMBERS_MODEL)


@dataclass(frozen=True)
class OcrPipeline:
    """A model and the validated options of `ocr`, which it applies to one image at a time."""

    model: NumberModel
    digits: int | None
    crop: Box | None
    grid: Shape | None
    ink: str | None
    min_confidence: float

    @classmethod
    @validate_arguments(**OCR_VALIDATORS)
    def from_options(
        cls,
        model: ModelSource = None,
        *,
        digits: int | None = None,
        crop: Box | None = None,
        grid: Shape | str | None = None,
        ink: str | None = None,
        min_confidence: float = MIN_CONFIDENCE,
    ) -> OcrPipeline:
        """Validate the options, which `ocr` documents, and load `model`."""
        assert not isinstance(grid, str)  # `validate_grid` has parsed it
        if digits and grid:
            raise HopcliError(
                "`digits` cannot be combined with `grid`, whose cells hold one digit or none; "
                "omit `digits`"
            )
        return cls(resolve_number_model(model), digits, crop, grid, ink, min_confidence)

    def read_images(
        self,
        sources: Sequence[Source],
        on_error: ErrorHandler | None = None,
        progress: ProgressCallback | None = None,
    ) -> Iterator[tuple[OcrImage, Record]]:
        """Yield the image and the record of each of `sources`, with one in memory at a time.

        `on_error` and `progress` are as in `ocr`.
        """
        for processed_count, source in enumerate(sources, 1):
            with report_errors(on_error):
                yield self.read_image(source)
            if progress:
                progress(processed_count, len(sources))

    def read_image(self, source: Source) -> tuple[OcrImage, Record]:
        """Decode the image `source`, and return it with the record of its numbers."""
        with prefix_errors(source.name), single_threaded_blas:
            image = read_ocr_image(source, self.crop)
            reader = TextLineReader(self.model, image.channels, self.ink)
            if self.grid:
                fields = self._read_grid(image, reader, self.grid)
            else:
                fields = self._read_numbers(image, reader)
            return image, Record(source=source.name, **fields)

    def _read_grid(self, image: OcrImage, reader: TextLineReader, shape: Shape) -> Record:
        """Return the record, without `source`, for the ruled grid of `shape` in `image`."""
        cells = read_cells(reader, shape)
        characters = [
            _build_box_record(cell.text, cell.confidence, image.compute_bounding_box(cell.corners))
            for cell in cells
        ]
        text = "".join(cell.text for cell in cells)
        confidence = math.prod(cell.confidence for cell in cells)
        return self._build_record(text, confidence, characters, numbers=[])

    def _read_numbers(self, image: OcrImage, reader: TextLineReader) -> Record:
        """Return the record, without `source`, for the numbers anywhere in `image`."""
        page = read_page(reader)
        if self.digits:
            page = _filter_by_digit_count(page, self.digits)
        page = replace(page, readings=[*map(apply_layout_penalties, page.readings)])
        row_texts = []
        numbers = []
        characters = []
        for row in page.rows():
            for text_line in row:
                for number in text_line.numbers:
                    number_record, character_records = _build_number_records(
                        image, page, text_line, number
                    )
                    numbers.append(number_record)
                    characters += character_records
            row_numbers = (number for text_line in row for number in text_line.numbers)
            row_texts.append(" ".join(number.text for number in row_numbers))
        confidence = math.prod(text_line.confidence for text_line in page.readings)
        return self._build_record("\n".join(row_texts), confidence, characters, numbers)

    def _build_record(
        self, text: str, confidence: float, characters: list[Record], numbers: list[Record]
    ) -> Record:
        """Return an image's record without `source`. An empty `text` means no number."""
        confidence = round(confidence, CONFIDENCE_DECIMALS)
        doubt = "ambiguous" if confidence < self.min_confidence else None
        return Record(
            text=text or None,
            confidence=confidence if text else None,
            doubt=doubt if text else "no-match",
            characters=characters,
            numbers=numbers,
        )


def _filter_by_digit_count(page: Page, digit_count: int) -> Page:
    """Keep the numbers of `digit_count` digits, or else the text line that best decodes as one."""
    text_lines = []
    for text_line in page.readings:
        numbers = [number for number in text_line.numbers if number.digit_count == digit_count]
        if numbers:
            confidence = math.prod(number.confidence for number in numbers)
            text_lines.append(replace(text_line, numbers=numbers, confidence=confidence))
    if not text_lines:
        candidates = [
            page.reader.decode_fixed_length(text_line, digit_count)
            for text_line in page.readings
            if text_line.numbers
        ]
        candidates.sort(key=lambda text_line: text_line.expected_correct_digits)
        text_lines = candidates[-1:]
    return replace(page, readings=text_lines)


def _build_number_records(
    image: OcrImage, page: Page, text_line: TextLine, number: Number
) -> tuple[Record, list[Record]]:
    """Return the record of `number` and those of its characters, with boxes in `image`."""
    rotation, translation = page.back[:2], page.back[2]
    all_corners = [
        text_line.token_corners[token] @ rotation + translation for token in number.tokens
    ]
    characters = [
        _build_box_record(
            token.character,
            text_line.compute_token_confidence(token),
            image.compute_bounding_box(corners),
        )
        for token, corners in zip(number.tokens, all_corners, strict=True)
    ]
    number_box = image.compute_bounding_box(np.vstack(all_corners))
    return _build_box_record(number.text, number.confidence, number_box), characters


def _build_box_record(text: str, confidence: float, box: list[int]) -> Record:
    return Record(text=text, confidence=round(confidence, CONFIDENCE_DECIMALS), box=box)
