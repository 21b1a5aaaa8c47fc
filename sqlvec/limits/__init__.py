"""What keeps one statement from taking all of the time, the memory or the stack.

Operators ask between batches whether their statement is to stop (`watch`). One that does not ask in
time is interrupted (`watchdog`), and calls that nothing can interrupt are kept short (`pacing`).
Operators also report the memory that they hold (`account`), and spill rather than pass the limit.
"""
