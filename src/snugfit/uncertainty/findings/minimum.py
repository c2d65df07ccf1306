"""The finding that the given start led to a poorer minimum than the search can find."""

from collections.abc import Sequence

from snugfit.engine.plan import plan_for
from snugfit.errors import Finding
from snugfit.model.shared import SharedModel
from snugfit.search.rivals import described
from snugfit.search.strategy import better_minimum
from snugfit.uncertainty.fitted import Fitted

# A search costs far more than a fit, so it runs only on one of these signs of a poor one.
_SIGNS = frozenset([
    "not_converged", "undetermined", "runs_to_infinity", "poorly_determined", "at_bound", "no_better_than_constant",
    "residual_pattern", "uneven_noise", "chi2_high", "overdispersed", "outliers", "down_weighted",
])  # fmt: skip
# With so few degrees of freedom the tests may miss a poor fit, so explaining less than this much is a sign too.
_FEW_DOF, _WELL_EXPLAINED = 30, 0.95


def minimum_findings(fit: Fitted, others: Sequence[Finding]) -> list[Finding]:
    """A better minimum, if the fit's other findings make it worth a search."""
    if fit.searched or plan_for(fit.problem).is_linear or isinstance(fit.model, SharedModel):
        return []
    has_sign = any(finding.code in _SIGNS for finding in others)
    if not (has_sign or (fit.dof < _FEW_DOF and fit.r_squared < _WELL_EXPLAINED)):
        return []
    better = better_minimum(fit.problem, fit.solutions, fit.seed)
    if better is None:
        return []
    message = (
        f"There is a better fit than the one near your start: {described(fit.problem, better.params[0])} gives a "
        f"cost of {better.cost[0]:.4g} in place of {fit.cost:.4g}. Leave out start, or use search=True, to get it."
    )
    return [Finding("better_minimum", message)]
