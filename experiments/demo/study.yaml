# @package _global_
defaults:
  - /study
  - _self_

datasets: [iris, wine]
methods: [ucost, nrmse, umap]
dims: [2]
seeds: 5
gp:
  population_size: 100
  generations: 200

report:
  figures:
    embeddings: {kind: embeddings, title: Two-dimensional embeddings}
    convergence: {kind: convergence, title: Convergence}
