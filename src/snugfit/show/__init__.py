"""One summary of a fit, drawn as text, JSON, HTML, LaTeX and plots."""
