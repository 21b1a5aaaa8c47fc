"""From SQL text to a typed tree: the parser and the binder."""
