"""Sample corrupted bitmaps, and estimate the corruption of a probe in the input stage."""
