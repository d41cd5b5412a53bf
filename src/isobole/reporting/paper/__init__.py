"""Figures for a paper: a filled specification as SVG, PDF or PNG, and its numbers as a table."""

COLUMNS = {"single": 89, "double": 183}
"""The usual widths of a journal's columns, in mm."""
MOST_SHRINKING = 1.5
"""Type is 7.5 to 9 points. A crowded figure may shrink it to 5, and is then made wider instead."""
FONTS = ("Arial", "Helvetica", "Liberation Sans")
ASPECT = 0.55
"""The least height for a width."""
DPI = 600
