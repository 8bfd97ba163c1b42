"""A mapping in other languages. Each takes raw feature values and keeps protected division."""
