"""Encode figures as PNG files that can be identified as hopcli's."""

import io

from PIL.Image import Image
from PIL.PngImagePlugin import PngInfo

from hopcli.core.version import FIGURE_SIGNATURE


def encode_signed_png(image: Image) -> bytes:
    """Encode `image` as a PNG file whose Software field is hopcli's signature."""
    metadata = PngInfo()
    metadata.add_text("Software", FIGURE_SIGNATURE)
    stream = io.BytesIO()
    image.save(stream, "PNG", pnginfo=metadata)
    return stream.getvalue()
