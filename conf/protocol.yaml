# What `gpumap run` and every study start from. docs/notes/method.md gives the reasons.
defaults:
  - scoring: forest
  - _self_

scaling: minmax  # or none
n_neighbors: 15

gp:
  population_size: 1024
  generations: 1000
  crossover_rate: 0.8  # the rest is mutation
  tournament_size: 7
  n_elites: 10
  init_depth: [2, 6]
  mutation_depth: [0, 4]
  max_depth: 8
  primitives: null  # the paper's ten
  parsimony: 0.0
  selection: tournament  # or nsga2
  callback: null
  a: 1.929
  b: 0.7915
  max_similarity: 0.9999
  nrmse_range: target  # `output` is Eq. 6 as printed

graph:
  _target_: gpumap.umap_graph
  n_neighbors: ${n_neighbors}

umap:
  _target_: gpumap.umap_model
  n_neighbors: ${n_neighbors}
  min_dist: 0.1
  metric: euclidean
  compatibility_layout: true
