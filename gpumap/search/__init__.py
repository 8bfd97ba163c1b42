"""Searches for formulas. In each subpackage, `runner` is the entry point."""
