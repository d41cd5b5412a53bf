"""The kinds of spatial finding. A campaign names them without loading the tests for them."""

DRIFT, EDGE, ROW, COLUMN, ROTATED = "drift", "edge", "row", "column", "rotated"
