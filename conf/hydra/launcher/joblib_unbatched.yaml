defaults:
  - joblib

batch_size: 1  # runs differ a thousandfold in length, so batches would unbalance the workers
