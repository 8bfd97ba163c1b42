"""The experiment harness: from YAML files to run records."""
