"""Generated bitmaps and images of single digits, from which `builtin:reader` learns."""
