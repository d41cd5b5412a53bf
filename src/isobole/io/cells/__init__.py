"""A file as sheets of cells, and a cell as a number or text."""
