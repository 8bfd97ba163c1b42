# @package _global_
defaults:
  - /table3/study
  - override /scoring: full
  - _self_

methods: [compact, pca, umap]
seeds: 10
dataset_settings:
  segmentation:
    last_rows: 210

report:
  title: "CompactGPUMAP, PCA and UMAP: classification accuracy"
  rivals: [compact, pca]
  notes: []
  measures:
    accuracy: {title: Accuracy, decimals: 3}
    held_out_accuracy: {title: Held-out accuracy, decimals: 3}
    trustworthiness: {title: Trustworthiness, decimals: 3}
    neighbour_recall: {title: Neighbour recall, decimals: 3}
    distinct: {title: Distinct points, decimals: 3}
    nodes: {title: Nodes, decimals: 0}
    features_used: {title: Features, decimals: 0}
    fit_cpu_seconds: {title: Fit (CPU s), decimals: 1}
  figures:
    embeddings: {title: Two-dimensional embeddings}
    tree: {title: The smallest one-dimensional mapping of Ionosphere, methods: [compact]}
    convergence: null
