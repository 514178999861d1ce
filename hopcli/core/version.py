"""The version of hopcli, and the signature that it writes into images."""

VERSION = "0.3.0"
# This is in the metadata of every figure and chart, so that `ocr` skips them in a directory.
FIGURE_SIGNATURE = "drawn by hopcli"
