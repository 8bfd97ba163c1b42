# t-SNE's divergence at perplexity 40, under the paper's single-objective search.
name: tsne_cost
revision: 1  # raise it when a change to the code changes results
estimator:
  _target_: gpumap.GPUMAP
  fitness: tsne
  population_size: ${gp.population_size}
  generations: ${gp.generations}
  crossover_rate: ${gp.crossover_rate}
  tournament_size: ${gp.tournament_size}
  n_elites: ${gp.n_elites}
  init_depth: ${gp.init_depth}
  mutation_depth: ${gp.mutation_depth}
  max_depth: ${gp.max_depth}
  primitives: ${gp.primitives}
  parsimony: ${gp.parsimony}
  selection: ${gp.selection}
  callback: ${gp.callback}
  robust: false  # the paper's function set, with division
raw_data: true  # the mapping holds its own scaling, and so applies to unscaled rows
runtime:
  verbose: false
warm_up:
  estimator: {population_size: 32, generations: 2, n_elites: 1, callback: null}
rough_seconds:  # for dry_run
  - [1.6]
  - [1.5e-5, population_size, generations]
  - [2.0e-10, population_size, generations, rows, rows]
