name: pca
revision: 1
estimator:
  _target_: gpumap.pca
rough_seconds: [[1.6], [6.0e-4, rows]]  # for dry_run
