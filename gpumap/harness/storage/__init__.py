"""Stores: run identity, records, migrations and artifacts."""
