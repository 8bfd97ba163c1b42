"""Figures. `drawing.py` lists the function of each kind."""
