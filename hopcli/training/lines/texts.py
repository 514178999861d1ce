"""Generate the text of the training lines."""

import string

from hopcli.training.lines.rng import LineRng
from hopcli.training.stroke_styles import LETTER_STYLES

# fmt: off
WORDS = (
    "total", "subtotal", "cash", "change", "amount", "price", "item", "qty", "tax", "vat", "gst",
    "invoice", "bill", "sold", "sale", "no", "tel", "date", "time", "due", "paid", "balance",
    "code", "order", "room", "page", "size", "weight", "speed", "lot", "box", "oil", "loss", "good",
    "is", "to", "of", "in", "so", "id", "net", "gross", "score", "level", "serial", "model", "zone",
    "bus",
)
UNITS = (
    "kg", "g", "kWh", "kW", "V", "A", "W", "mA", "Hz", "°C", "°F", "°", "%", "ml", "L", "lb", "oz",
    "km", "m", "cm", "mm", "s", "ms", "h", "x", "pcs", "EUR", "USD", "€", "psi", "bar", "rpm",
    "mph", "MB", "GB", "dB", "T", "S", "SR", "*",
)
# fmt: on
PREFIXES = ("$", "$", "£", "€", "RM", "Rs", "No.", "#", "x", "@", "+", "=", "*", ":")
SYMBOLS = "$%&*+=/:()#@?!<>"
DISPLAY_MESSAGES = ("Err", "FULL", "HELP", "E", "H", "P", "F", "A", "C", "L", "U", "CAL")
# On their own, O, o, I and l cannot be distinguished from digits.
UNAMBIGUOUS_LETTERS = "".join(sorted(set(string.ascii_letters) - set("OoIl")))


def generate_digit(rng: LineRng) -> str:
    """Return one uniformly distributed digit."""
    return rng.choice(string.digits)


def generate_digits(rng: LineRng, count: int) -> str:
    """Return `count` digits, biased toward zeros, ones and repeats, as real numbers are."""
    text = ""
    for _ in range(count):
        if text and rng.sample_bool(0.1):
            text += text[-1]
        else:
            text += rng.choice("0001" + 2 * string.digits)
    return text


def generate_number(rng: LineRng) -> str:
    """Return an integer, a price, a decimal, a grouped number, a date or a time."""
    point, group_separator = (",", ".") if rng.sample_bool(0.1) else (".", ",")
    leading_digits = generate_digits(rng, rng.choice((1, 1, 2, 2, 3)))
    form_weights = {"integer": 30, "price": 35, "decimal": 20, "grouped": 10, "other": 3}
    match rng.sample_weighted(form_weights):
        case "integer":
            text = generate_digits(rng, rng.choice((1, 2, 2, 3, 3, 4, 4, 5, 6, 7, 9)))
        case "price":
            cents = "00" if rng.sample_bool(0.2) else generate_digits(rng, 2)
            text = leading_digits + point + cents
        case "decimal":
            integer_part = generate_digits(rng, rng.randint(1, 5))
            text = integer_part + point + generate_digits(rng, rng.choice((1, 1, 1, 3, 5)))
        case "grouped":
            groups = [generate_digits(rng, 3) for _ in range(rng.choice((1, 1, 1, 2)))]
            text = group_separator.join([leading_digits, *groups])
            text += rng.keep_or_empty(point + generate_digits(rng, 2), 0.5)
        case _ if rng.sample_bool(0.25):
            text = point + generate_digits(rng, 2)
        case _:
            separator = rng.choice("-/:.")
            text = separator.join(generate_digits(rng, 2) for _ in range(rng.randint(2, 3)))
    return rng.keep_or_empty("-", 0.12) + text + rng.keep_or_empty("-", 0.01)


def generate_word(rng: LineRng) -> str:
    """Return one of WORDS or a string of random letters, in upper, title or lower case."""
    letters = "etaoinsrl" * 2 + string.ascii_lowercase
    random_word = "".join(rng.choices(letters, k=rng.randint(2, 8)))
    word = rng.choice(WORDS) if rng.sample_bool(0.4) else random_word
    convert_case = rng.choice((str.upper, str.upper, str.title, str.lower))
    return convert_case(word)


def generate_printed_text(rng: LineRng) -> str:
    """Return one number, or less often several, a number in context, words, or one character."""
    form = rng.sample_weighted(
        {
            "number": 56,
            "numbers": 8,
            "number_in_context": 15,
            "words": 8,
            "digit": 5,
            "letter": 7,
            "symbol": 1,
        }
    )
    gap = " " * rng.choice((1, 1, 2, 3))
    match form:
        case "number":
            return generate_number(rng)
        case "numbers":
            count = rng.choice((2, 2, 3))
            return gap.join(generate_number(rng)[:5].rstrip(".,") for _ in range(count))
        case "number_in_context":
            return _add_context(generate_number(rng), gap, rng)
        case "words":
            words = [generate_word(rng) for _ in range(rng.choice((1, 1, 2)))]
            return " ".join(words) + rng.keep_or_empty(":", 0.1)
        case "digit":
            return generate_digit(rng)
        case "letter":
            return rng.choice(UNAMBIGUOUS_LETTERS)
        case _:
            return rng.choice(SYMBOLS)


def _add_context(number: str, gap: str, rng: LineRng) -> str:
    """Add a unit, a prefix or parentheses to `number`, or a word separated from it by `gap`."""
    candidates = [
        generate_word(rng) + rng.choice(("", "", ":", ".")) + gap + number,
        number + gap + generate_word(rng),
        number + rng.keep_or_empty(" ", 0.5) + rng.choice(UNITS),
        number + rng.keep_or_empty(" ", 0.5) + rng.choice(UNITS),
        rng.choice(PREFIXES) + rng.keep_or_empty(" ", 0.3) + number,
    ]
    if rng.sample_bool(0.4):
        candidates.append(f"({number})")
    else:
        candidates.append(f"{generate_word(rng)} {number} {rng.choice(UNITS)}")
    return rng.choice(candidates)


def generate_ambiguous_text(rng: LineRng) -> str:
    """Return text in which a symbol or letter resembles a digit, or a gap a decimal point."""
    first = generate_digits(rng, rng.choice((1, 1, 2, 2, 3)))
    second = generate_digits(rng, rng.choice((1, 1, 2, 2, 3)))
    digit_like_letters = "".join(rng.choices("illIIOoSBZtfj", k=rng.randint(1, 2)))
    digit_like_word = digit_like_letters + generate_word(rng)[:2]
    signs = ("-$", "-$", "$", "$-", "-£", "-€", "+$", "+", "~")
    candidates = (
        rng.choice(signs) + generate_number(rng).strip("-"),
        first + rng.choice("////:x+=*|") + second,
        _generate_date(rng),
        " ".join(generate_digits(rng, rng.choice((3, 4, 4))) for _ in range(rng.randint(2, 3))),
        " ".join(rng.choice(("1111", "11", "17", "41", "71", first)) for _ in range(3)),
        first + " " * rng.randint(1, 6) + second,
        first + " " * rng.randint(1, 3) + second,
        " ".join(
            (generate_word(rng)[:5], first + rng.choice(("", "", ",", ".")), generate_word(rng)[:4])
        ),
        f"{digit_like_word}{rng.choice(',.?! ')} {generate_word(rng)[:4]}",
        generate_number(rng),
        generate_number(rng),
    )
    return rng.choice(candidates)


def _generate_date(rng: LineRng) -> str:
    """Return random digits in the format of a date with slashes."""
    day = generate_digits(rng, 2)
    month = generate_digits(rng, 2)
    year = generate_digits(rng, rng.choice((2, 4)))
    return f"{day}/{month}/{year}"


def generate_display_text(rng: LineRng) -> str:
    """Return a value or, rarely, a message that a seven-segment display can show."""
    if rng.sample_bool(0.03):
        return rng.choice(DISPLAY_MESSAGES)
    text = generate_digits(rng, rng.choice((1, 2, 3, 3, 4, 4, 4, 4, 5, 5, 6, 6, 7, 7)))
    if len(text) > 4 and rng.sample_bool(0.3):
        text = "00" + text[2:]
    if len(text) > 1 and rng.sample_bool(0.5):
        index = max(len(text) - rng.choice((1, 1, 1, 2, 2, 3)), 1)
        text = text[:index] + rng.sample_weighted({".": 30, ",": 1, ":": 2}) + text[index:]
    sign = rng.keep_or_empty("-", 0.08)
    unit = rng.keep_or_empty(rng.choice("CFAH"), 0.03)
    return sign + text + unit


def generate_handwritten_text(rng: LineRng) -> str:
    """Return an amount or, less often, other text that `render_handwriting` can draw."""
    form = rng.sample_weighted(
        {"integer": 42, "grouped": 22, "number": 13, "digit": 9, "letters": 11, "pair": 3}
    )
    match form:
        case "letters":
            return "".join(rng.choices(list(LETTER_STYLES), k=rng.choice((1, 1, 1, 1, 1, 1, 4))))
        case "number":
            return generate_number(rng).replace("/", "").replace(":", "")
        case "pair":
            return " ".join(generate_digits(rng, rng.randint(1, 3)) for _ in range(2))
        case "digit":
            return generate_digit(rng)
    text = generate_digits(rng, rng.randint(2, 6))
    if len(text) > 3 and rng.sample_bool(0.15):
        text = text[:-3] + "000"
    if form == "grouped" and len(text) > 3:
        text = text[:-3] + rng.choice("....,") + text[-3:]
    return text + rng.sample_weighted({"": 14, ".": 2, "-": 2, ".-": 2, ",": 0.5, "=": 0.7})
