"""Synergy: the excess over Bliss, told apart from the errors of single agents."""
