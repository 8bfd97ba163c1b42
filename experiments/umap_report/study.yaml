# @package _global_
defaults:
  - /study
  - override /scoring: classifiers
  - _self_

scaling: none
parts:
  settings:
    datasets: [penguins, digits]
    methods: [umap, umap_a10_b5, umap_a1_b0.3, umap_a0.1_b2, umap_k5, umap_k100]
    dims: [2, 3]
    seeds: 1
  reduction:
    datasets: [penguins, digits]
    methods: [unreduced, umap]
    dims: [2]
    seeds: 5
  inverse:
    datasets: [digits, olivetti]
    methods: [umap_inverse]
    dims: [2]
    seeds: 1
    scoring: {}
  timing:
    datasets: [fashion_500, fashion_1000, fashion_2000, fashion_5000, fashion_10000]
    methods: [pca, tsne, mds, umap, compact]
    dims: [2]
    seeds: 1
    scaling: minmax
    scoring: {}

method_settings:
  umap_a10_b5: {like: umap, title: "UMAP a=10 b=5", estimator: {a: 10.0, b: 5.0}}
  umap_a1_b0.3: {like: umap, title: "UMAP a=1 b=0.3", estimator: {a: 1.0, b: 0.3}}
  umap_a0.1_b2: {like: umap, title: "UMAP a=0.1 b=2", estimator: {a: 0.1, b: 2.0}}
  umap_k5: {like: umap, title: UMAP k=5, estimator: {n_neighbors: 5}}
  umap_k100: {like: umap, title: UMAP k=100, estimator: {n_neighbors: 100}}
  umap_inverse: {like: umap, shared: false, inverse_grid: 10}
  tsne: {time_limit: 30, timeout_is_result: true}
  mds: {time_limit: 30, timeout_is_result: true}

dataset_settings:
  fashion_500: {like: fashion_mnist_10k, title: 500 rows, last_rows: 500}
  fashion_1000: {like: fashion_mnist_10k, title: "1,000 rows", last_rows: 1000}
  fashion_2000: {like: fashion_mnist_10k, title: "2,000 rows", last_rows: 2000}
  fashion_5000: {like: fashion_mnist_10k, title: "5,000 rows", last_rows: 5000}
  fashion_10000: {like: fashion_mnist_10k, title: "10,000 rows"}

report:
  paper_layout: false
  tables:
    table1:
      kind: scores
      title: "Table 1: accuracy on the penguins, before and after reduction to 2-D"
      part: reduction
      datasets: [penguins]
      scores: &scores {svc: SVC, knn: kNN}
      printed:
        unreduced: {svc: 0.71, knn: 0.76}
        umap: {svc: 0.70, knn: 0.75}
    table2:
      kind: scores
      title: "Table 2: accuracy on the digits, before and after reduction to 2-D"
      part: reduction
      datasets: [digits]
      scores: *scores
      printed:
        unreduced: {svc: 0.95, knn: 0.98}
        umap: {svc: 0.94, knn: 0.97}
    settings: {kind: scores, title: "Accuracy by a, b and k", part: settings, scores: *scores}
    timing: {kind: fit_time, title: Fit time on Fashion-MNIST, part: timing}
  figures:
    penguins_2d:
      kind: embeddings
      title: "Fig. 7: the penguins in 2-D"
      <<: &panels {part: settings, score: knn, methods: "${parts.settings.methods}"}
      datasets: [penguins]
    penguins_3d:
      {kind: embeddings, title: The penguins in 3-D, <<: *panels, datasets: [penguins], dim: 3}
    digits_2d:
      {kind: embeddings, title: "Fig. 8: the digits in 2-D", <<: *panels, datasets: [digits]}
    digits_3d:
      {kind: embeddings, title: "Fig. 9: the digits in 3-D", <<: *panels, datasets: [digits], dim: 3}
    inverse: {kind: inverse, title: "Fig. 10: the inverse transform", part: inverse}
    fit_time: {kind: fit_time, title: "Fig. 11: fit time on Fashion-MNIST", part: timing}
