"""Fitness functions.

`fitness` has those of the tree search, which implement `base.Fitness`. The search scores a whole
population with a `base.Objective`: `ucost`, `nrmse`, or `plugin` for any other fitness function.
`sampled_loss` is the differentiable loss of the compact search. `reference` computes inputs with
umap-learn.
"""
