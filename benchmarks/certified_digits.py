"""The fewest digits that agree with NIST's certified values, with default settings."""

import sys
from pathlib import Path

import snugfit as sf

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from reference import digits, nist_names, nist_problem

if __name__ == "__main__":
    for kind, starts in (("nonlinear", ("start1", "start2")), ("linear", ("start1",))):
        found: dict[str, list[tuple[float, str]]] = {"params": [], "stderr": []}
        for problem in map(nist_problem, nist_names(kind)):
            for start in starts:
                fit = sf.fit(problem["formula"], data=problem["data"], start=problem[start])
                for what, rows in found.items():
                    least = min(digits(value, problem[what][name]) for name, value in getattr(fit, what).items())
                    rows.append((round(float(least), 1), problem["name"]))
        for what, rows in found.items():
            print(kind, what, sorted(rows)[:3])
