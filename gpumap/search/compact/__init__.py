"""The compact search: piecewise-linear formulas under a node budget."""
