"""Explanations of rows and groups. `Mapping` imports them on first use, as some need pandas."""
