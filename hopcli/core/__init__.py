"""Definitions that all other packages share: errors, limits, validation, arrays and patterns."""
