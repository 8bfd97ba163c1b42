defaults:
  - forest

held_out_accuracy:
  _target_: gpumap.held_out_accuracy
  share: 0.2
  n_trees: 100
trustworthiness:
  _target_: gpumap.trustworthiness
  n_neighbors: 15
neighbour_recall:
  _target_: gpumap.neighbour_recall
  n_neighbors: 15
distinct:
  _target_: gpumap.distinct
