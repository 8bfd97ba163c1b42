paper_layout: true  # false leaves only `tables`
tables: {}
figures: {}
measures: {}
automatic: true  # adds ranks over three or more data sets, and a grid's sensitivity figure
std: false  # true adds the standard deviation over the seeds to each mean
lower_is_better: []  # scores or results; sizes, times and `cost` always are

title: "Table III: classification accuracy"
baseline: umap  # + and - are against this method
rivals: [ucost, nrmse]  # bold goes to the significantly better of these two
alpha: 0.05
published: table3/published.csv  # in experiments/; null for no comparison

# A table's notes name every setting and row count that differs from these.
printed_methods: [ucost, nrmse, umap]
printed_settings:
  population_size: 1024
  generations: 1000
  crossover_rate: 0.8
  tournament_size: 7
  n_elites: 10
  max_depth: 8
  n_neighbors: 15
  a: 1.929
  b: 0.7915
  nrmse_range: output
printed_protocol: {n_trees: 100, n_folds: 10, scaling: minmax}
printed_rows:
  dermatology: 258
  segmentation: 2310

notes:
  - >-
    Where the paper is silent, the defaults follow its authors' code: min-max scaled features,
    stratified and unshuffled folds, and similarities capped just below 1 in UCOST. Each axis is
    centred and rescaled before the forest sees it.
