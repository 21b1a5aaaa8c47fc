"""The command line and the shell, on the public API alone."""
