"""Finding the steps of a scikit-learn pipeline that precede an estimator being fitted.

scikit-learn tells a step nothing about its pipeline, and the data cannot reveal one: standardized
columns keep their names, and can have the same range as raw ones. So the call stack is read.
"""

import inspect
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline

_UNKNOWN_STEPS = "any steps before its parallel transformer"


def find_input_steps() -> tuple[str, ...]:
    """Return the class names of the steps whose output the calling `fit` receives, in order."""
    names: list[str] = []
    # The estimators whose methods are running, innermost first.
    callers: list[Any] = []
    is_detached = False
    frame = inspect.currentframe()
    while frame is not None:
        if "fit" in frame.f_code.co_name:
            caller = frame.f_locals.get("self")
            if isinstance(caller, BaseEstimator):
                is_detached = False
                if isinstance(caller, Pipeline) and not any(caller is each for each in callers):
                    # With `memory` a clone is fitted, and the step itself is a local variable.
                    candidates = [*callers, *frame.f_locals.values()]
                    names = _list_earlier_steps(caller, candidates) + names
                callers.append(caller)
            elif frame.f_globals.get("__name__") == Pipeline.__module__:
                # With `n_jobs`, the stack of a worker ends before the enclosing estimator.
                is_detached = True
        frame = frame.f_back
    return (*[_UNKNOWN_STEPS] * is_detached, *names)


def _list_earlier_steps(pipeline: Pipeline, candidates: list[Any]) -> list[str]:
    steps = [step for _, step in pipeline.steps if step is not None and step != "passthrough"]
    indices = [i for i, step in enumerate(steps) if any(step is each for each in candidates)]
    return [type(step).__name__ for step in steps[: max(indices, default=len(steps))]]
