name: movement_libras
title: Move.
pinned:
  repository: AndLen/gpmal
  commit: 8f9edd3108c291f49fb1591c809e0ecc726fa4cb
  files:
    - path: datasets/movement_libras.data
      sha256: ff937d6628ab6c4a9cddad16595895ef29c33feb57a3ac21fdc7fb6cbcbba3dc
  columns:
    - {patterns: ["xcoord{}", "ycoord{}"], count: 45}
openml:
  id: 299
