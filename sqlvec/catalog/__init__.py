"""From names to objects, and the system relations that describe them."""
