name: coil20
title: COIL.
pinned:
  repository: jundongl/scikit-feature
  commit: 48cffad4e88ff4b9d2f1c7baffb314d1b3303792
  files:
    - path: skfeature/data/COIL20.mat
      sha256: 4595ebdda07f47b0eb014fcfaddc22b452f9aed9c1d9261a0d5bc336c1ee1344
  columns:
    - {patterns: ["pixel{}"], count: 1024}
openml:
  id: 46783
