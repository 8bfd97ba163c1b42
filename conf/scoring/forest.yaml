# A score's name, and the function of (embedding, labels, seed) that gives it.
accuracy:
  _target_: gpumap.forest_accuracy
  n_trees: 100
  n_folds: 10
