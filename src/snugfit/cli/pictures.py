"""The file that `--plot` names."""

from pathlib import Path
from typing import TYPE_CHECKING

from snugfit.errors import InputError
from snugfit.output import write_output

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def plot_format(path: str) -> str:
    """The format that the name's ending asks for."""
    from snugfit.show.plot import FORMATS

    ending = Path(path).suffix[1:].lower()
    if ending not in FORMATS:
        raise InputError(f"Cannot write the plot {path}: end the name in .png, .svg or .pdf.")
    return ending


def write_plot(path: str, figure: "Figure") -> None:
    """Write the figure in the format of its name."""
    from snugfit.show.plot import figure_bytes

    write_output(path, figure_bytes(figure, plot_format(path)))
