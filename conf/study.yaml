# What every study in experiments/ starts from.
defaults:
  - protocol
  - report: paper
  - _self_

datasets: null
methods: null
dims: null
seeds: null  # a count, or a list of seeds
parts: {}  # for a study with several grids; the four lists above then narrow them
grid: {}  # several values of parameters, as in {gp.population_size: [100, 1024]}

out: null  # runs/STUDY
n_jobs: -1  # all cores
scheduler: null  # tcp://HOST:PORT of a Dask cluster
backend: null  # {_target_: CLASS} with a method submit(runs), instead of local workers or Dask
shard: null  # I/N executes the I-th of N slices of the runs
time_limit: 21600  # seconds for one run; null for none
dry_run: false
replace_main: false  # true makes these settings those of the store's main table

# Changes to the file of one data set or method, by its name. With `like: NAME`, a new one.
dataset_settings: {}
method_settings: {}
