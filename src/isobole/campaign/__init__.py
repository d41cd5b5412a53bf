"""A running screen's record on disk."""
