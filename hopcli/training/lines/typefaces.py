"""Choose and render the typefaces of the generated lines. All are free fonts in Debian 12."""

import random
from functools import cache
from pathlib import Path
from typing import NamedTuple

from PIL import Image, ImageDraw, ImageFont

from hopcli.training.fonts import find_package_fonts

REFERENCE_FONT_SIZE = 200  # at which the height of a font's digits is measured

# Each table maps a package, without its "fonts-" prefix, to glob patterns for its files.
# fmt: off
PROPORTIONAL_FONTS = frozendict({
    "liberation2": "LiberationSans-* LiberationSerif-[RB]*",
    "dejavu-core": "DejaVuSans.* DejaVuSans-Bold.* DejaVuSerif.* DejaVuSerif-Bold.*",
    "dejavu-extra": "DejaVuSansCondensed* DejaVuSans-ExtraLight*",
    "urw-base35": "NimbusSans*.otf NimbusRoman*.otf C059-Roman.otf P052-Roman.otf "
                  "URWGothic-*.otf URWBookman-Light.otf",
    "open-sans": "OpenSans-*", "lato": "Lato-[BRML]*", "roboto-slab": "RobotoSlab-[BRL]*",
    "roboto-unhinted": "RobotoCondensed-* Roboto-[BRML]*", "inter": "Inter-[BRMLS]*",
    "league-spartan": "LeagueSpartan-[BRM]*", "oldstandard": "OldStandard-*",
    "crosextra-carlito": "Carlito-*", "crosextra-caladea": "Caladea-*", "quicksand": "Quicksand-*",
    "b612": "B612-*", "bebas-neue": "BebasNeue-[BR]*", "opendin": "OSP-DIN*",
    "osifont": "osifont*", "paratype": "PT[SNC]??F*", "play": "Play-*", "roadgeek": "RG2014[B-E].*",
    "routed-gothic": "routed-gothic*", "tuffy": "Tuffy*", "cantarell": "Cantarell-[BRL]*",
    "cmu": "cmunrm.* cmunbx.* cmunss.* cmuntt.*", "jura": "Jura-*",
})
MONOSPACED_FONTS = frozendict({
    "liberation2": "LiberationMono-[RB]*", "dejavu-core": "DejaVuSansMono.* DejaVuSansMono-Bold.*",
    "urw-base35": "NimbusMonoPS-[RB]*.otf", "ocr-b": "OCRB.*", "ocr-a": "OCRA.*",
    "terminus": "TerminusTTF*", "3270": "3270*", "anonymous-pro": "Anonymous?Pro.*",
    "courier-prime": "Courier?Prime.* Courier?Prime?Sans.*", "dotgothic16": "DotGothic16*",
    "go": "Go-Mono.*", "inconsolata": "Inconsolata.*", "jetbrains-mono": "JetBrainsMono-[BRL]*",
    "league-mono": "LeagueMono-Condensed.* LeagueMono-Narrow*", "mononoki": "mononoki-Regular*",
    "oxygen": "OxygenMono*", "paratype": "PTM??F*", "pc": "Px_*", "vlgothic": "VL-Gothic*",
    "ipafont-gothic": "ipag.*", "gnutypewriter": "GNUTypewriter*", "monoid": "Monoid-[RB]*",
    "unifont": "unifont.otf",
})
SCRIPT_FONTS = frozendict({
    "comic-neue": "ComicNeue-*", "breip": "Breip*", "bwht": "BecauseWe*", "humor-sans": "Humor*",
    "yusei-magic": "YuseiMagic*", "dkg-handwriting": "dkg*",
    "rufscript": "Rufscript*", "sjfonts": "Delphine* SteveHand*", "kristi": "Kristi*",
    "dancingscript": "DancingScript*", "seto": "setofont.*",
    "kaushanscript": "KaushanScript*", "tomsontalks": "TomsonTalks*", "kiloji": "kiloji.*",
    "klee": "KleeOne*", "dustin": "Domestic_Manners*", "nanum-extra": "NanumPen* NanumBrush*",
})
# fmt: on
FONTS_BY_CATEGORY = frozendict(
    proportional=PROPORTIONAL_FONTS, monospaced=MONOSPACED_FONTS, script=SCRIPT_FONTS
)


class Glyph(NamedTuple):
    """A rendered character, with its metrics in pixels."""

    image: Image.Image  # white on black, cropped to its bounding box
    left: int  # the offset of `image` from the cursor
    top: int  # the offset of `image` from the baseline
    advance: float


def choose_font(category: str, rng: random.Random) -> Path:
    """Choose a font of `category`, package first, so that large families do not dominate."""
    return rng.choice(rng.choice(_find_category_fonts(category)))


@cache
def render_glyph(font_path: Path, character: str, digit_height: int, antialias: bool) -> Glyph:
    """Render `character` at the size where the font's digits are `digit_height` pixels tall.

    Without `antialias` the glyph is binary, as from a print head. Non-ASCII characters always use
    the first proportional font.
    """
    if not character.isascii():
        font_path = _find_category_fonts("proportional")[0][0]
    font = _load_font(font_path, digit_height)
    canvas = Image.new("L", (5 * digit_height, 4 * digit_height))
    draw = ImageDraw.Draw(canvas)
    draw.fontmode = "L" if antialias else "1"
    cursor = digit_height
    baseline = 3 * digit_height - digit_height // 2
    draw.text((cursor, baseline), character, 255, font, anchor="ls")
    box = canvas.getbbox() or (cursor, digit_height, cursor + 1, digit_height + 1)
    return Glyph(canvas.crop(box), box[0] - cursor, box[1] - baseline, font.getlength(character))


@cache
def _find_category_fonts(category: str) -> list[list[Path]]:
    """Return the font paths of each package of `category`."""
    packages = FONTS_BY_CATEGORY[category]
    return find_package_fonts({f"fonts-{name}": patterns for name, patterns in packages.items()})


@cache
def _load_font(font_path: Path, digit_height: int) -> ImageFont.FreeTypeFont:
    """Load a font at the size where its 8 is `digit_height` pixels tall."""
    _, top, _, bottom = ImageFont.truetype(font_path, REFERENCE_FONT_SIZE).getbbox("8")
    return ImageFont.truetype(font_path, REFERENCE_FONT_SIZE * digit_height / (bottom - top))
