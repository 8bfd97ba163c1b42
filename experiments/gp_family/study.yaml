# @package _global_
defaults:
  - /table3/study
  - override /scoring: full
  - _self_

methods: [ucost, nrmse, gpmal_cost, spearman_cost, tsne_cost, compact]
dims: [2]
seeds: 10
gp:
  population_size: 100
dataset_settings:
  segmentation:
    last_rows: 210

report:
  title: "Fitness functions under one search, and CompactGPUMAP: classification accuracy"
  baseline: ucost
  rivals: []
  published: null
  printed_methods: []
  notes: []
  measures:
    accuracy: {title: Accuracy, decimals: 3}
    held_out_accuracy: {title: Held-out accuracy, decimals: 3}
    trustworthiness: {title: Trustworthiness, decimals: 3}
    neighbour_recall: {title: Neighbour recall, decimals: 3}
    nodes: {title: Nodes, decimals: 0}
    fit_cpu_seconds: {title: Fit (CPU s), decimals: 1}
  figures:
    embeddings: {title: Two-dimensional embeddings}
    tree: null
    accuracy_by_dimension: null
