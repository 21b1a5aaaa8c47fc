"""Shards on a real Ray cluster. `python -m tests.cluster --help` has the long runs."""
