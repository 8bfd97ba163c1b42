"""UCOST: UMAP's cost over all pairs of rows. `objective.UCost` is the entry point."""
