"""The formats of dispensers, public screens and other programs."""
