name: parametric_umap  # needs the `parametric` extra
revision: 1
estimator:
  _target_: gpumap.parametric_umap
  n_neighbors: ${n_neighbors}
  min_dist: ${umap.min_dist}
  metric: ${umap.metric}
  compatibility_layout: true
runtime:
  keras_fit_kwargs: {verbose: 0}
