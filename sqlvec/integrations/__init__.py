"""sqlvec inside other libraries, on the public API alone."""
