"""Parse patterns from text: typed grids, ASCII art, spreadsheet exports and source code."""
