"""Seeded fuzzers for what sqlvec parses. Whatever the input, only `sqlvec.Error` may come out.

For a long run of one of them:

    python -m tests.fuzz sql|literals|copy --seconds 1800 --seed 1
"""
