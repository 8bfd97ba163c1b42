name: compact
revision: 2  # raise it when a change to the code changes results
estimator:
  _target_: gpumap.CompactGPUMAP
  max_nodes: auto
  generations: 2000
  scaling: minmax
  n_neighbors: ${n_neighbors}
  min_dist: ${umap.min_dist}
  metric: ${umap.metric}
raw_data: true  # the mapping holds its own scaling, and so applies to unscaled rows
runtime:
  verbose: false
warm_up:
  estimator: {generations: 60}
rough_seconds: [[0.5], [3.0e-7, generations, rows, dim], [3.5e-6, rows, features]]  # for dry_run
