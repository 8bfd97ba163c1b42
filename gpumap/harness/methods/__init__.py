"""Methods: building and fitting estimators, and adapters for those of other libraries."""
