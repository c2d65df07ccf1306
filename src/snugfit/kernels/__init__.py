"""Compiled code: the tape, vector math, the triangular factor and the step."""
