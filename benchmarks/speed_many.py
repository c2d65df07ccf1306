"""Many curves: with no guess, from a long table, and against vectorised peers."""

import sys
import warnings
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
import polars as pl
import xarray as xr
from curves import FAMILIES, figures, scipy_loop, simulate
from harness import Job, same_fit

import snugfit as sf

N_PEER = 200  # Curves that a loop over SciPy is timed on.
REFERENCE = FAMILIES["reference"]


def unguessed(name: str, n_fits: int, target: float) -> Job:
    family = FAMILIES[name]
    x, y, starts = simulate(family, n_fits, 64)
    return Job(
        f"{n_fits:,} {name} fits with no guess",
        "curve_fit loop, given good starts",
        lambda: figures(sf.fit_many(family.formula, x, y, threads=1)),
        partial(scipy_loop, family.function, x, y[:N_PEER], starts[:N_PEER]),
        same_fit,
        target,
        share=N_PEER / n_fits,
    )


def half_noise(n_fits: int) -> Job:
    """The peer is timed on the curves with a peak alone, since it raises on noise."""
    x, y, starts = simulate(REFERENCE, n_fits, 64)
    y[n_fits // 2 :] = np.random.default_rng(1).normal(10, REFERENCE.noise, y[n_fits // 2 :].shape)

    def ours() -> Any:
        with warnings.catch_warnings(action="ignore", category=sf.FitWarning):
            return figures(sf.fit_many(REFERENCE.formula, x, y, threads=1))

    theirs = partial(scipy_loop, REFERENCE.function, x, y[:N_PEER], starts[:N_PEER])
    name = f"{n_fits:,} fits with no guess, half to noise"
    return Job(name, "curve_fit loop, given good starts and no noise", ours, theirs, same_fit, 1, N_PEER / n_fits)


def long_table(n_fits: int) -> Job:
    x, y, starts = simulate(REFERENCE, n_fits, 64)
    table = pl.DataFrame({"well": np.repeat(np.arange(n_fits), len(x)), "x": np.tile(x, n_fits), "y": y.ravel()})
    return Job(
        f"{n_fits:,} groups of a long table",
        "curve_fit loop",
        lambda: figures(sf.fit_many(REFERENCE.formula, data=table, by="well", start=starts, threads=1)),
        partial(scipy_loop, REFERENCE.function, x, y[:N_PEER], starts[:N_PEER]),
        same_fit,
        30,
        share=N_PEER / n_fits,
    )


def against_xarray(n_fits: int) -> Job:
    x, y, _ = simulate(REFERENCE, n_fits, 64)
    cube = xr.DataArray(y, dims=("pixel", "x"), coords={"x": x})
    start = {name: np.mean(ends) for name, ends in REFERENCE.ranges.items()}

    def ours() -> Any:
        found = sf.fit_many(REFERENCE.formula, y=cube, dim="x", start=start, threads=1)
        return [np.stack([found[name + end] for name in start], axis=1) for end in ("", "_stderr")]

    def theirs() -> Any:
        found = cube[:N_PEER].curvefit("x", REFERENCE.function, p0=start)
        return found.curvefit_coefficients.values, np.diagonal(found.curvefit_covariance.values, 0, 1, 2) ** 0.5

    return Job(f"{n_fits:,} fits along a DataArray", "xarray curvefit", ours, theirs, same_fit, share=N_PEER / n_fits)


def against_optimistix(n_fits: int) -> Job:
    import jax
    import jax.numpy as jnp
    import optimistix

    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_platforms", "cpu")
    x, y, starts = simulate(REFERENCE, n_fits, 64)
    n_peer = min(n_fits, 2_000)

    def residuals(p: Any, curve: Any) -> Any:
        return p[0] * jnp.exp(-((x - p[1]) ** 2) / (2 * p[2] ** 2)) + p[3] - curve

    @jax.jit
    @jax.vmap
    def solved(start: Any, curve: Any) -> Any:
        best = optimistix.least_squares(residuals, optimistix.LevenbergMarquardt(1e-5, 1e-5), start, curve, throw=False)
        jacobian, misses = jax.jacfwd(residuals)(best.value, curve), residuals(best.value, curve)
        variances = jnp.diag(jnp.linalg.inv(jacobian.T @ jacobian)) * (misses @ misses) / (len(x) - len(start))
        return best.value, jnp.sqrt(variances)

    return Job(
        f"{n_fits:,} reference fits from starts",
        "Optimistix under jax.vmap, once compiled",
        lambda: figures(sf.fit_many(REFERENCE.formula, x, y, start=starts, threads=1)),
        lambda: [np.asarray(part) for part in solved(starts[:n_peer], y[:n_peer])],
        same_fit,
        share=n_peer / n_fits,
    )


def jobs(n_fits: int = 100_000) -> Iterator[Job]:
    yield unguessed("reference", n_fits, 10)
    for name in list(FAMILIES)[1:]:
        yield unguessed(name, n_fits // 5, 5)
    yield half_noise(n_fits // 5)
    yield long_table(n_fits)
    yield against_xarray(n_fits)
    if find_spec("jax") and find_spec("optimistix"):
        yield against_optimistix(n_fits)
    else:
        print('Optimistix is skipped; pip install ".[bench]" adds it.', file=sys.stderr)
