"""Build `builtin:reader` and `builtin:numbers` from open fonts and generated strokes."""
