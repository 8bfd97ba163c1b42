name: umap
revision: 1  # raise it, and that of nrmse, when a change to the code changes results
estimator: ${umap}
shared: true  # this embedding is also the target of nrmse
rough_seconds: [[1.6], [1.8e-3, rows]]  # for dry_run
