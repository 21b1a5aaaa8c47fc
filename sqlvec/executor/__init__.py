"""Operators over column batches, and the statements that run them."""
