"""Any formula of the parameters, with its error and interval."""

from functools import lru_cache

import numpy as np

from snugfit.engine.rank import lengths_of
from snugfit.errors import InputError, listing, suggestion
from snugfit.expr.graph import substitute, symbol
from snugfit.expr.parse import parse
from snugfit.model.model import Model
from snugfit.uncertainty.estimate import Estimate
from snugfit.uncertainty.fitted import Fitted
from snugfit.uncertainty.spread import errors_to_quote, noise_of, unmeasured

__all__ = ["Estimate", "derive"]


def derive(fit: Fitted, expression: str) -> Estimate:
    """A formula of the parameters and the model's own quantities. A left side, as in "v = 1/m", names it."""
    quantity = _quantity(fit.model, expression)
    row = quantity.columns(fit.solutions.params[0], np.empty((0, 1)))[:, 0]
    value, direction = float(row[0]), row[None, 1:] @ fit.linearisation.root
    stderr = np.where(unmeasured(fit, row[None, 1:]), np.inf, lengths_of(direction) * fit.noise_scale)

    def ends(level: float) -> tuple[float, float]:
        half = float(noise_of(fit).half_width(direction, level)[0]) if np.isfinite(stderr[0]) else np.inf
        return value - half, value + half

    return Estimate(quantity.text, value, float(stderr[0]), float(errors_to_quote(fit, direction, stderr)[0]), ends)


@lru_cache(maxsize=256)
def _quantity(model: Model, text: str) -> Model:
    """The formula as a model of the same parameters and no variable, with its name as `text`."""
    known = [*model.params, *model.derived]
    name, node = text.strip(), symbol(text.strip())
    if name not in known:
        formula = parse(text)
        if formula.left is not None and formula.left.op != "symbol":
            raise InputError(f"The left side of {text!r} must be a plain name, as in 'speed = 1/m'.")
        name, node = name if formula.left is None else formula.left.name, formula.right
    for unknown in sorted(node.names.difference(known)):
        raise InputError(
            f"{text!r} uses {unknown!r}, which is not a parameter; use {listing(known, most=20)}."
            + (" For the curve at some x, use predict and band." if unknown in model.variables else "")
            + suggestion(unknown, known)
        )
    own = {name: parse(model.derived[name]).right for name in node.names.difference(model.params)}
    return Model(name, model.params, (), substitute(node, own))
