"""Fitting a mapping to a table file, transforming a file's rows, and reporting on the map."""
