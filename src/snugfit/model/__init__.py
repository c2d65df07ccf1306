"""Models: their parameters, variables and the built-in ones."""
