"""A server in a process of its own, a client that sends any bytes, and two long runs.

python -m tests.server.fuzz SECONDS [SEED]
python -m tests.server.crowd SECONDS [CONNECTIONS]
"""
