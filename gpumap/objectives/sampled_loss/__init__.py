"""UMAP's loss with negative sampling. `objective.SampledLoss` is the entry point."""
