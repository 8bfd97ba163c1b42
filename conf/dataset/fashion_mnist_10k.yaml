name: fashion_mnist_10k
title: Fashion-MNIST
last_rows: null
openml:
  id: 40996
  last_rows: 10000  # the test split
