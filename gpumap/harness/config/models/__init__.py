"""One model for each kind of YAML file."""
