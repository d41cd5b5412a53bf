"""Tables with a header, and one row for each well or pair."""
