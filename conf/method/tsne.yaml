name: tsne
title: t-SNE
revision: 1
estimator:
  _target_: sklearn.manifold.TSNE
rough_seconds: [[1.5], [0.007, rows]]
