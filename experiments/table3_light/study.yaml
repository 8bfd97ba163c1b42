# @package _global_
defaults:
  - /table3/study
  - _self_

gp:
  population_size: 100
dataset_settings:
  segmentation:
    last_rows: 210
