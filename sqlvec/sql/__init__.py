"""Turns SQL text into a typed tree: the parser and the binder."""
