# @package _global_
defaults:
  - /study
  - _self_

datasets: [iris, wine]
methods: [ucost, nrmse, umap]
dims: [2]
seeds: 4
gp:
  population_size: 50
  generations: 20
