"""Fitting the column transforms that a mapping applies."""
