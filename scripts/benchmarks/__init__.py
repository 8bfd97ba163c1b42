"""The sections of scripts/bench.py. Each prints a Markdown table."""
