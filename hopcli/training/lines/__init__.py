"""Generate the images of text lines on which `builtin:numbers` is trained."""
