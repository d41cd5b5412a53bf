"""Plate readers' exports, and the maps that say what each well holds."""
