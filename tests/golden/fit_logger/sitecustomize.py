"""On PYTHONPATH, appends a line to the file FIT_LOG for each fit in any process.

gpumap's, umap-learn's and scikit-learn's estimators all call check_array from their fit.
"""

import os
import traceback
from pathlib import Path

import sklearn.utils.validation

check_array = sklearn.utils.validation.check_array


def check_array_and_log_fit(*args, **kwargs):
    for frame, _ in traceback.walk_stack(None):
        if frame.f_code.co_name in ("fit", "fit_transform"):
            with Path(os.environ["FIT_LOG"]).open("a") as log:
                print(type(frame.f_locals.get("self")).__name__, file=log)
    return check_array(*args, **kwargs)


sklearn.utils.check_array = sklearn.utils.validation.check_array = check_array_and_log_fit
