name: mnist
title: MNIST
pinned:
  repository: AndLen/gptsne
  commit: 20f58067491f214476763154870a477a670dcaba
  files:
    - path: src/datasets/mnist_train_1k_23.data
      sha256: 73c3cf8e7fa632dbd08e689caa0423023a554eeacecdf26aa24e6446695da8e3
  columns:
    - {patterns: ["pixel{}"], count: 784}
openml:
  id: 554
  rows: rows/mnist_rows.csv
