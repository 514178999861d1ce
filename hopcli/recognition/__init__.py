"""Recognize multi-digit numbers in images, by recalling each column of text from a dense memory.

These terms are used throughout:

- text line: one row of characters in an image.
- strip: a text line, or a grid cell, scaled to the feature map's input height.
- column: the few pixel columns of a strip that give one feature vector.
- view: one strip of a text line, in a certain channel, width and polarity.
- ruled line (`rule` in names): a printed straight line, as in a table or a grid.
- stroke: a line that is part of a character.
"""
