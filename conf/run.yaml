defaults:
  - protocol
  - dataset: wine
  - method: ucost
  - override hydra/launcher: joblib_unbatched
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none
  - _self_

dim: 2
seed: 0
out: runs/table3  # the defaults are that study's settings

# The store keeps everything, so Hydra gets no directories of its own.
hydra:
  output_subdir: null
  run:
    dir: .
  sweep:
    dir: ${oc.select:escaped.out,${out}}/cache/multirun/${now:%Y%m%d-%H%M%S-%f}
    subdir: .
  callbacks:
    gpumap: {_target_: gpumap.cli.hydra_app.MultirunCallback}
  help:
    app_name: gpumap run
