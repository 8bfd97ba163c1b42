"""The paper's search: multi-tree genetic programming."""
