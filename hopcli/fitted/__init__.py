"""Models that use `--fit`: normalize grayscale images to bitmaps, and compare their features."""

# Saved models record this version. Increment it with any change to the result of `fit_images`.
FIT_VERSION = 1
