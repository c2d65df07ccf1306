"""What to know before trusting a fit."""

from snugfit.engine.solutions import Status
from snugfit.errors import Finding, listing
from snugfit.uncertainty.fitted import Fitted, remembered


def urgent_findings(fit: Fitted) -> list[Finding]:
    """Those that a script must not miss. For a sound fit this costs almost nothing."""
    found = [finding for finding in fit.data.findings if finding.code == "rows_dropped"]
    status = fit.status
    if status is Status.UNDETERMINED:
        names = [name for name, error in fit.stderr.items() if error == float("inf")]
        found.append(Finding("undetermined", f"The data do not determine {listing(names)}."))
    elif status is not Status.CONVERGED:
        found.append(Finding("not_converged", f"The fit did not converge ({status}); try another start."))
    return found


@remembered
def findings(fit: Fitted) -> list[Finding]:
    """All of them, the gravest first."""
    return list(dict.fromkeys([*urgent_findings(fit), *fit.notes, *fit.data.findings]))
