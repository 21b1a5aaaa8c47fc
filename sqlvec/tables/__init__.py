"""Rows in and out, unique keys and index upkeep."""
