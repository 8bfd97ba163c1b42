name: breast_cancer
title: Breast.
drop_incomplete: true
pinned:
  repository: AndLen/gptsne
  commit: 20f58067491f214476763154870a477a670dcaba
  files:
    - path: src/datasets/breast-cancer-wisconsin.data
      sha256: 00fcbab4d441b0550f302ae3d9968091543170771073d7540c9846b57b61ec89
  columns:
    [Clump_Thickness, Cell_Size_Uniformity, Cell_Shape_Uniformity, Marginal_Adhesion,
     Single_Epi_Cell_Size, Bare_Nuclei, Bland_Chromatin, Normal_Nucleoli, Mitoses]
  classes: {"2": benign, "4": malignant}
openml:
  id: 15
