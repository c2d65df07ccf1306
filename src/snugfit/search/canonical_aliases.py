"""On a regular grid, frequencies that differ by the sampling rate give the same values. This picks one of them."""

import math

import numpy as np

from snugfit.arrays import Floats
from snugfit.engine.problem import Problem
from snugfit.search.canonical_moves import Wave

_ON_GRID = 1e-6  # The share of a step by which rounding may have moved a point.
_SAME_CURVE = 1e-5  # Rounding in x, times many turns of the angle, is far above that of one value.
_N_CHECKED = 64


def may_alias(problem: Problem, wave: Wave, rate: float) -> bool:
    """Whether a rate can be above the sampling limit; no grid's step exceeds the gap between two of its points."""
    x = problem.x
    if x.shape[2] < 2 or problem.x_sigma is not None:
        return False
    return not 0 < abs(rate * (x.item(0, wave.variable, 1) - x.item(0, wave.variable, 0))) < math.pi


def without_alias(problem: Problem, wave: Wave, params: Floats, near: Floats) -> Floats:
    """The parameters with this wave below the sampling limit, or between the same multiples of it as `near`.

    The frequency may come out negative.
    """
    rate, wanted = wave.rate.at(params.T), np.nan_to_num(np.abs(wave.rate.at(near.T)), posinf=0.0)
    fastest = np.fmax.reduce(np.fmax(np.abs(rate), wanted), initial=0.0)
    if wave.param in problem.fixed or not may_alias(problem, wave, fastest):
        return params
    x = np.moveaxis(problem.x, 1, 0).reshape(problem.x.shape[1], -1)
    x = x[:, np.isfinite(x).all(axis=0)]
    sampling = 2 * math.pi / _grid_step(x[wave.variable])
    folded, nearest = rate - sampling * np.round(rate / sampling), sampling * np.round(wanted / sampling)
    alias = folded + np.copysign(nearest, folded) * np.where(wanted < nearest, -1, 1)
    rows = np.flatnonzero(np.abs(np.abs(alias) - np.abs(rate)) > _ON_GRID * sampling)
    if not rows.size:
        return params

    old, new = params[rows], params[rows]
    new[:, wave.param] *= (alias[rows] / rate[rows]) ** (1 / wave.rate.powers[0][1])
    for phase, slope, angle in wave.phases:
        new[:, phase] += (angle.values(old, x[:, :1]) - angle.values(new, x[:, :1]))[:, 0] / slope.at(new.T)
    x = x[:, np.linspace(0, x.shape[1] - 1, min(x.shape[1], _N_CHECKED + 2 * params.shape[1])).astype(int)]
    curves = problem.model.values(old, x)
    if not wave.phases:
        _match_amplitudes(problem, new, x, curves)
    is_same = np.abs(problem.model.values(new, x) - curves).max(axis=1) <= _SAME_CURVE * np.ptp(curves, axis=1)
    fixed = list(problem.fixed)
    is_same &= (new[:, fixed] == old[:, fixed]).all(axis=1)
    result = params.copy()
    result[rows[is_same]] = new[is_same]
    return result


def _grid_step(x: Floats) -> float:
    """The step of the grid that the points lie on, gaps and repeats allowed, or NaN."""
    points = np.unique(x)
    if len(points) < 2:
        return math.nan
    span = points[-1] - points[0]
    step = span / np.round(span / np.diff(points).min())
    steps = (points - points[0]) / step
    return float(step) if np.abs(steps - np.round(steps)).max() < _ON_GRID else math.nan


def _match_amplitudes(problem: Problem, params: Floats, x: Floats, curves: Floats) -> None:
    """Change the linear parameters so as to give these curves: a sine and a cosine stand in for a phase."""
    linear = list(problem.model.linear(problem.fixed))
    for row, curve in zip(params, curves, strict=True):
        columns = problem.model.columns(row, x)
        if linear and np.isfinite(columns).all() and np.isfinite(curve).all():
            basis = columns[1:][linear]
            lengths = np.abs(basis).max(axis=1) + np.finfo(float).tiny
            row[linear] += np.linalg.lstsq(basis.T / lengths, curve - columns[0])[0] / lengths
