"""Scores: functions of (embedding, labels, seed). A new one is listed in `config/builtins.py`."""
