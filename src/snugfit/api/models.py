"""From a model as the user gave it to a Model, which decides what is gathered of the data."""

from typing import Any

from snugfit.api.left_side import gather_for
from snugfit.data.dataset import Dataset
from snugfit.data.roles import as_meant
from snugfit.data.table import Table
from snugfit.data.variables import variables_of
from snugfit.errors import InputError
from snugfit.expr.parse import parse
from snugfit.model.combine import builtin_model, expand, refuse_typos
from snugfit.model.formula import formula_model
from snugfit.model.model import Model


def model_and_points(
    model: Any, x: Any, y: Any, table: Table | None, start: Any, bounds: Any = None, fixed: Any = None, **columns: Any
) -> tuple[Model, Dataset]:
    """The Model for a formula, a built-in or a Python function, and the points that it is fitted to."""
    if callable(model):
        from snugfit.api.functions import function_and_points

        return function_and_points(model, x, y, table, start, bounds=bounds, fixed=fixed, **columns)
    taken = () if table is None else as_meant(y, *map(columns.get, ("sigma", "x_sigma", "by")))
    resolved = resolve_model(model, table, x, taken)
    return resolved, gather_for(resolved, x, y, table, **columns)


def resolve_model(model: Any, table: Table | None, x: Any, taken: tuple[Any, ...] = ()) -> Model:
    """The Model for a formula or for built-ins, given where its variables may come from.

    `taken` holds what was given for y, sigma, x_sigma and by, whose columns never become variables.
    """
    if isinstance(model, Model):
        return model
    if not isinstance(model, str):
        raise InputError(f"The model comes first: a formula such as 'm*x + c', not {type(model).__name__}.")
    expansion = expand(model)
    if expansion is None or expansion.is_doubtful:
        formula = parse(model)
        if formula.left is not None:
            taken = (*taken, *formula.left.names.difference(formula.names))
        try:
            return formula_model(model, variables_of(formula.names, table, x, quoted=formula.quoted, taken=taken))
        except InputError:
            # In a formula over a table's columns, a strange name is more likely a column's than a built-in's.
            if "x" in formula.names or (table is not None and expansion is None and len(formula.names) > 1):
                raise
            refuse_typos(formula.names)
            if expansion is None:
                raise
    return builtin_model(model, variables_of(expansion.own, table, x, quoted=expansion.quoted, taken=taken))
