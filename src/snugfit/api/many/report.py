"""Many fits as a report to read, and as plain values for JSON."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import numpy as np

from snugfit.rounding import figure, with_error
from snugfit.show.document import Block, Facts, Grid, Heading, Paragraph
from snugfit.show.sections import warnings

if TYPE_CHECKING:
    from snugfit.api.many.result import Fits

_MOST_ROWS = 100  # A plate of 96 wells fits.


def overview(fits: "Fits", derive: Sequence[str] = (), most_rows: int = _MOST_ROWS) -> list[Block]:
    """A row for each of the first fits, and the findings about all."""
    quantities = [(name, values, fits.stderr[name]) for name, values in fits.params.items()]
    quantities += [(found.name, found.value, found.stderr) for found in map(fits.derive, derive)]
    rows, has_status = [], not np.all(fits.sound)
    for place in range(min(len(fits), most_rows)):
        at = np.unravel_index(place, fits.shape)
        is_flat = fits.status[at] == "converged" and fits.no_better_than_constant[at]
        cells = [_cell(float(values[at]), float(errors[at])) for _, values, errors in quantities]
        rows.append([fits.label(place), *cells] + ["no signal" if is_flat else str(fits.status[at])] * has_status)
    header = [", ".join(fits.by) or "index", *(name for name, _, _ in quantities)] + ["status"] * has_status
    model = fits.model
    title = f"{model.name}: {model.text}" if model.name not in (None, model.text) else model.text
    blocks: list[Block] = [
        Heading(f"{len(fits):,} fit{'s' * (len(fits) != 1)} of {title}"),
        _opening(fits),
        Paragraph(
            f"{np.count_nonzero(fits.sound):,} converged and did better than a constant. Each ± is a standard error."
        ),
        Grid(header, rows, "l" + "n" * len(quantities) + "l" * has_status),
    ]
    if len(fits) > most_rows:
        blocks.append(Paragraph(f"and {len(fits) - most_rows:,} more; --out (to_frame in Python) gives them all."))
    return [*blocks, *warnings(fits.findings)]


def _cell(value: float, error: float) -> str:
    if not np.isfinite(value):
        return "-"
    return with_error(value, error) if error else figure(value, 6)


def _opening(fits: "Fits") -> Facts:
    """What was read."""
    about, source = fits.about, fits.about.source
    place, counts = ", sheet ".join(filter(None, [source.path, source.sheet])), f"{np.sum(fits.n_points):,} points used"
    skipped = f", {source.lines_skipped:,} other line{'s' * (source.lines_skipped > 1)} skipped" * (
        source.lines_skipped > 0
    )
    y = "each column below" if fits.by == ("column",) else about.y_label
    labels = [*(("x", label) for label in about.x_labels), ("y", y), ("Sigma", about.sigma_label)]
    named = [(role, str(label)) for role, label in labels if label and str(label) != role]
    return Facts([("Data", f"{place}: " * bool(place) + counts + skipped), *named])


def as_values(fits: "Fits", level: float, derive: Sequence[str]) -> dict[str, Any]:
    """The batch for JSON; each fit has the keys that a single one has."""

    def entries(values: Any, errors: Any, interval: tuple[Any, Any]) -> list[dict[str, Any]]:
        columns = zip(*(np.ravel(column).tolist() for column in (values, errors, *interval)), strict=True)
        return [{"value": value, "stderr": error, "interval": ends} for value, error, *ends in columns]

    params = {name: entries(fits.params[name], fits.stderr[name], ends) for name, ends in fits.interval(level).items()}
    derived = {each.name: entries(each.value, each.stderr, each.interval(level)) for each in map(fits.derive, derive)}
    names = ("status", "n_points", "dof", "ssr", "no_better_than_constant")
    figures = {name: np.ravel(getattr(fits, name)).tolist() for name in names}

    def row(columns: dict[str, list[Any]], place: int) -> dict[str, Any]:
        return {name: column[place] for name, column in columns.items()}

    return {
        "model": fits.model.text,
        "by": fits.by,
        "level": level,
        "fits": [
            {
                "label": fits.label(place),
                **row(figures, place),
                "params": row(params, place),
                "derived": row(derived, place),
            }
            for place in range(len(fits))
        ],
        "findings": list(map(asdict, fits.findings)),
    }
