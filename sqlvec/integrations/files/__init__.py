"""Tables from files and queries to files: CSV, TSV, JSON, JSON Lines, Parquet and .npy."""
