name: segmentation
title: Seg.
last_rows: null  # 210 keeps only the UCI training split
pinned:
  repository: AndLen/gpmallt
  commit: b7260066011eef17e4b31a848f9df57007a90750
  files:
    - path: datasets/image-segmentation.data
      sha256: 5aaecd45a85f2f7c4adbdd47cc7fe4025dbbd6691165de6dff1a06de58f2f322
  columns:
    [region-centroid-col, region-centroid-row, region-pixel-count, short-line-density-5,
     short-line-density-2, vedge-mean, vegde-sd, hedge-mean, hedge-sd, intensity-mean, rawred-mean,
     rawblue-mean, rawgreen-mean, exred-mean, exblue-mean, exgreen-mean, value-mean,
     saturation-mean, hue-mean]
  classes:
    {BRICKFACE: brickface, CEMENT: cement, FOLIAGE: foliage, GRASS: grass, PATH: path, SKY: sky,
     WINDOW: window}
openml:
  id: 36
  rows: rows/segmentation_rows.csv
