"""Fits with no start, costed in SciPy fits of the reference peak from a good start.

A target of 1/100 allows a hundred of those. NIST's problems are read from $SNUGFIT_REFERENCE_DATA.
"""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from curves import FAMILIES, scipy_fit, simulate
from harness import Job

import snugfit as sf

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from reference import nist_names, nist_problem


def job(name: str, formula: str, data: dict[str, np.ndarray], ssr: float, most_fits: int) -> Job:
    reference = FAMILIES["reference"]
    x, [y], [start] = simulate(reference, 1, 64)
    return Job(
        f"{name}, no start",
        "one reference curve_fit",
        lambda: sf.fit(formula, data=data).ssr,
        partial(scipy_fit, reference.function, x, y, start),
        lambda ours, _: np.testing.assert_allclose(ours, ssr, rtol=1e-6, atol=1e-24),
        1 / most_fits,
    )


def jobs() -> Iterator[Job]:
    for name, family in FAMILIES.items():
        x, [y], [start] = simulate(family, 1, 64)
        ssr = sf.fit(family.formula, x, y, start=start).ssr
        yield job(name, f"y = {family.formula}", {"x": x, "y": y}, ssr, 100)
    # The target is for the worst of them; that for their median is 1/100.
    for name in set(nist_names("nonlinear")) - {"absent"}:
        problem = nist_problem(name)
        yield job(f"NIST {name}", problem["formula"], problem["data"], float(problem["ssr"]), 2000)
