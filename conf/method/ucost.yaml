name: ucost
revision: 1  # raise it when a change to the code changes results
estimator:
  _target_: gpumap.GPUMAP
  fitness: ucost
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
  a: ${gp.a}
  b: ${gp.b}
  max_similarity: ${gp.max_similarity}
  n_neighbors: ${n_neighbors}
raw_data: true  # the mapping holds its own scaling, and so applies to unscaled rows
inputs:
  graph: ${graph}
runtime:
  verbose: false
warm_up:
  rows: 600  # from here on the search uses bounds too
  estimator: {population_size: 32, generations: 2, n_elites: 1, callback: null}
rough_seconds:  # for dry_run
  - [1.6]
  - [6.0e-4, rows]
  - [2.5e-8, population_size, generations, rows, dim]
  - [8.0e-11, population_size, generations, rows, rows]
  - [1.0e-11, population_size, generations, rows, rows, dim]
