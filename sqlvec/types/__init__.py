"""SQL types, one family to a module. Importing a family registers its casts and functions."""
