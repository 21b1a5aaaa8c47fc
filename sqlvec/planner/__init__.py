"""Rewrites, costs and EXPLAIN."""
