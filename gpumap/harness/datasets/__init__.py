"""Data sets: sources, downloads and cleaning."""
