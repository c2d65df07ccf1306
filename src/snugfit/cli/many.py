"""`snugfit fit` for many curves: the groups of a long file, or the columns of a wide one."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from snugfit.cli.console import UNSOUND, say, say_json, width

if TYPE_CHECKING:
    from snugfit.api.many.result import Fits
    from snugfit.data.table import Table


def fit_many_command(
    model: str,
    table: "Table",
    options: dict[str, Any],
    *,
    derive: Sequence[str] = (),
    level: float = 0.95,
    as_json: bool = False,
    out: Path | None = None,
) -> tuple["Fits", int]:
    """Fit with these options of `fit_many`, write and print the results, and give them with the exit status."""
    from snugfit.api.many.fitting import fit_many
    from snugfit.api.many.report import as_values, overview
    from snugfit.show.text import as_text

    fits = fit_many(model, data=table, **options)
    if out is not None:
        fits.write_table(out, level=level, derive=derive)
    if as_json:
        say_json(as_values(fits, level, derive))
    else:
        say(as_text(overview(fits, derive), width()))
    return fits, 0 if (fits.status == "converged").all() else UNSOUND
