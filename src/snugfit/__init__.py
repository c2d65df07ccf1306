"""Fit curves to data: no starting guess, and uncertainties you can quote."""
