name: ionosphere
title: Iono.
pinned:
  repository: AndLen/gpmallt
  commit: b7260066011eef17e4b31a848f9df57007a90750
  files:
    - path: datasets/ionosphere.data
      sha256: 593af77d682dcbd976c9c4694fc3860749805e1ccb304b9675bc9c50629ef129
  columns:
    - {patterns: ["a{:02}"], count: 34}
openml:
  id: 59
