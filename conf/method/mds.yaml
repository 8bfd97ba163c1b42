name: mds
revision: 1
estimator:
  _target_: sklearn.manifold.MDS
  init: random
  n_init: 1
rough_seconds: [[1.5], [4.0e-6, rows, rows]]
