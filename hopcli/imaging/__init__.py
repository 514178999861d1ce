"""Image operations on arrays: morphology, filters, components, polarity and pixel grids."""
