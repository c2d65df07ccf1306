"""From a model as the user gave it to a Model."""

from typing import Any

from snugfit.data.table import Table
from snugfit.data.variables import variables_of
from snugfit.errors import InputError
from snugfit.expr.parse import parse
from snugfit.model.combine import builtin_model, expand, refuse_typos
from snugfit.model.formula import formula_model
from snugfit.model.model import Model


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
