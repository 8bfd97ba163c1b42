# @package _global_
defaults:
  - /study
  - _self_

datasets:
  [breast_cancer, coil20, dermatology, ionosphere, mfeat, mnist, movement_libras, segmentation, wine]
methods: [ucost, nrmse, umap]
dims: [1, 2, 3, 5, 10]
seeds: 30

report:
  figures:
    embeddings:
      kind: embeddings
      title: "Fig. 2: two-dimensional embeddings"
      datasets: [dermatology, mfeat, ionosphere]
    tree:
      kind: tree
      title: "Fig. 3: the smallest one-dimensional NRMSE tree on Ionosphere"
      datasets: [ionosphere]
      methods: [nrmse]
      dim: 1
    accuracy_by_dimension: {kind: by_dimension, title: Accuracy by dimension}
    accuracy_by_size: {kind: by_size, title: Accuracy against size}
    convergence: {kind: convergence, title: Convergence}
