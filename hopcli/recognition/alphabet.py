"""The classes of a strip's columns, each written as one character."""

DIGITS = "0123456789"
PUNCTUATION = ".,-"
BLANK = "_"  # background, clutter, or any column of a character except its center
SPACE = " "  # the gap between two numbers
LETTER = "a"
SYMBOL = "#"  # $, %, /, : and similar characters
MULTILINE = "="  # several text lines, one above another
ALPHABET = BLANK + DIGITS + PUNCTUATION + SPACE + LETTER + SYMBOL + MULTILINE


def encode_text(text: str) -> list[int]:
    """Return the class index of each character of `text`."""
    return [ALPHABET.index(character) for character in text]
