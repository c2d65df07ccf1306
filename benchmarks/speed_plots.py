"""A fit with its plot, against lmfit and Matplotlib, for a million points."""

import io

import numpy as np
from harness import Job, same_fit

import snugfit as sf

FORMULA = "a*exp(-x/tau) + c"


def decay(n_points):
    x = np.linspace(0, 12, n_points)
    return x, np.random.default_rng(0).normal(5 * np.exp(-x / 3) + 0.4, 0.1)


def ours(x, y):
    from snugfit.show.plot import figure_bytes, plot_fit

    fit = sf.fit(FORMULA, x, y)
    figure_bytes(plot_fit(fit), "png")
    return list(fit.params.values()), list(fit.stderr.values())


def theirs(x, y):
    import lmfit
    from matplotlib import pyplot

    result = lmfit.Model(lambda x, a, tau, c: a * np.exp(-x / tau) + c).fit(y, x=x, a=4, tau=2, c=0)
    figure = result.plot()
    figure.savefig(io.BytesIO(), dpi=150)
    pyplot.close(figure)
    return [param.value for param in result.params.values()], [param.stderr for param in result.params.values()]


def jobs():
    x, y = decay(1_000_000)
    yield Job("fit and plot, 1e6 points", "lmfit, pyplot", lambda: ours(x, y), lambda: theirs(x, y), same_fit)
