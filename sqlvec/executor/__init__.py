"""Operators over column batches, and the statements that run them.

Importing an operator's module registers it with `operator.build`.
"""
