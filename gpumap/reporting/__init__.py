"""From run records to statistics and tables."""
