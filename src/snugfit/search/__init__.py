"""Starting values, found from the expression and the data."""
