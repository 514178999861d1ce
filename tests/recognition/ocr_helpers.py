"""A helper that the tests of `hopcli.ocr` share."""

import hopcli


def run_ocr(image, **options):
    """Return the only record that `hopcli.ocr` gives for `image`."""
    (record,) = hopcli.ocr(image, **options)
    return record
