"""One module for each kind of source. `resolution.py` lists those of a data set, in order."""
