"""The result of one fit."""

from typing import Any

from snugfit.arrays import Floats
from snugfit.data.points import as_x
from snugfit.errors import Finding
from snugfit.uncertainty.findings import findings
from snugfit.uncertainty.fitted import Fitted


class Fit(Fitted):
    """Parameters, their uncertainties, and all that follows from them. Print it for a report."""

    @property
    def findings(self) -> list[Finding]:
        """What to know before trusting this fit, each with a `.code` and a `.message`."""
        return list(findings(self))

    def predict(self, x: Any) -> Floats:
        """The fitted model at x, in x's shape; for a left side such as `log(y) =`, that side's value.

        Several variables come as a mapping, a data frame or a tuple. If x was fitted as dates, it takes dates.
        """
        points, shape = as_x(self.data, x)
        return self.linearisation.values(points).reshape(shape)[()]
