"""The numbers that each field reports, from curves through a matrix's mean viabilities."""
