# scikit-learn's defaults, as in Lague and Vandenberghe's report.
svc:
  _target_: gpumap.classifier_accuracy
  classifier: {_target_: sklearn.svm.SVC}
  n_folds: 5
knn:
  _target_: gpumap.classifier_accuracy
  classifier: {_target_: sklearn.neighbors.KNeighborsClassifier}
  n_folds: 5
