"""Plots. Importing this package imports Matplotlib, but never pyplot."""

from snugfit.show.plot.figure import FORMATS, figure_bytes, shown
from snugfit.show.plot.fit import plot_fit

__all__ = ["FORMATS", "figure_bytes", "plot_fit", "shown"]
