"""Drop-in replacements for the fitters of SciPy and NumPy."""
