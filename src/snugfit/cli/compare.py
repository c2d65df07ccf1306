"""The command `snugfit compare`."""

from collections.abc import Sequence
from typing import Annotated

from click.exceptions import Exit

from snugfit.cli import options as o
from snugfit.cli.console import UNSOUND, say, say_json, width
from snugfit.cli.declare import argument
from snugfit.cli.pictures import plot_format, write_plot

Models = Annotated[Sequence[str], argument(repeats=True)]


def compare(
    file: o.File,
    models: Models = (),
    x: o.X = None,
    y: o.Y = None,
    sigma: o.Sigma = None,
    x_sigma: o.XSigma = None,
    sigma_kind: o.SigmaKind = "auto",
    x_range: o.XRange = None,
    sheet: o.Sheet = None,
    missing: o.Missing = (),
    dates: o.Dates = None,
    decimal: o.Decimal = None,
    start: o.Start = (),
    bound: o.Bound = (),
    fix: o.Fix = (),
    loss: o.Loss = "squares",
    seed: o.Seed = 0,
    as_json: o.Json = False,
    plot: o.Plot = None,
    out: o.Out = None,
) -> None:
    """Rank models of one table by AICc.

    MODELS are formulas or built-ins; without any, the built-ins that suit the data.
    """
    from snugfit.api.compare import compare as rank
    from snugfit.output import check_outputs, check_table_name
    from snugfit.show.comparison import comparison_blocks, comparison_json
    from snugfit.show.table_files import write_table
    from snugfit.show.text import as_text

    check_outputs([plot, out], file)
    if plot is not None:
        plot_format(plot)
    check_table_name(out)
    ranking = rank(
        models or None,
        x,
        y,
        data=file,
        sigma=sigma,
        x_sigma=x_sigma,
        sigma_kind=sigma_kind,
        start=o.values_of(start, "--start"),
        bounds=o.bounds_of(bound),
        fixed=o.values_of(fix, "--fix"),
        loss=loss,
        seed=seed,
        x_range=o.range_of(x_range),
        sheet=sheet,
        missing=missing or None,
        dates=dates,
        decimal=decimal,
    )
    if plot is not None:
        write_plot(plot, ranking.plot())
    if out is not None:
        write_table(out, ranking.to_frame(), file)
    if as_json:
        say_json(comparison_json(ranking, ranking.findings))
    else:
        say(as_text(comparison_blocks(ranking, ranking.findings), width()))
    if ranking[0].note:
        raise Exit(UNSOUND)
