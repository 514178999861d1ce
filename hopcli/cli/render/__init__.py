"""Render results as terminal text, character charts and figures."""
