"""Typed configuration: the models, their Hydra composition, and the registry of YAML files."""
