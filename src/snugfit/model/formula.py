"""Models from formulas."""

from functools import lru_cache

from snugfit.errors import InputError
from snugfit.expr.parse import parse
from snugfit.model.model import Model


@lru_cache(maxsize=256)
def formula_model(text: str, variables: tuple[str, ...] = ("x",)) -> Model:
    """The model in which these names are variables, and the others on the right side are parameters."""
    formula = parse(text)
    params = tuple(name for name in formula.names if name not in variables)
    if not params:
        raise InputError(
            f"The formula {text!r} has no parameter to fit, as all of its names are data. "
            "Add one, under a name that no column has."
        )
    return Model(text.strip(), params, variables, formula.right, formula.left)
