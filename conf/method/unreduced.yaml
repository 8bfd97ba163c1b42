name: unreduced
title: No reduction
revision: 1
estimator:
  _target_: sklearn.preprocessing.FunctionTransformer
dim_argument: null  # it keeps every feature, whatever `dim` is
rough_seconds: [[1.5]]
