"""Runs the functions and procedures that are not inlined, and DO.

A program's tree becomes closures over a `Frame` once (`steps.py`). Each statement and expression
within it is an ordinary cached plan, whose parameters are the frame's variables (`queries.py`).
"""

from sqlvec.session.routines.calls import call_routine
from sqlvec.session.routines.triggers import fire_trigger

__all__ = ["call_routine", "fire_trigger"]
