"""Formulas as graphs: parse, trace, differentiate and flatten."""
