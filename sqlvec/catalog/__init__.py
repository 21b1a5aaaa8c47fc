"""This package resolves names to objects, and has the system relations that describe them."""
