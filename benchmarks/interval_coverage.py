"""How often the default 95% interval holds the truth, through the public call, as a Markdown table.

    python benchmarks/interval_coverage.py [--sets 10000] [--processes 2] [PATTERN ...]

"Lowest" and "highest" are over a cell's parameters or places. "Textbook" is the lowest for method="covariance",
and "width" the largest median ratio to its width. A data set that gives no interval counts as a miss.
"""

import argparse
import warnings
import zlib
from concurrent.futures import ProcessPoolExecutor
from fnmatch import fnmatch
from functools import partial

import numpy as np
from coverage_cells import CELLS

import snugfit as sf


def trial(cell, rng):
    """Rows of (truth, low, high), and for parameters the textbook's low and high after them."""
    x, y = cell.draw(rng, cell.x)
    model = cell.model
    data = dict(zip(model.variables, np.atleast_2d(x), strict=True)) | {"y": y}
    options = cell.options
    if model.shared is not None:
        options = options | {"by": data.pop(model.variables[-1]).astype(int), "shared": model.shared}
    fit = sf.fit(f"y = {model.formula}", data=data, start=model.truth, search=False, **options)
    if cell.question:
        return np.array(cell.question(cell, fit, rng))
    ours, textbook = fit.interval(), fit.interval(method="covariance")
    return np.array([(truth, *ours[name], *textbook[name]) for name, truth in model.truth.items()])


def row(n_sets, index):
    cell = CELLS[index]
    rng = np.random.default_rng(zlib.crc32(cell.name.encode()))
    warnings.simplefilter("ignore", sf.FitWarning)
    trials = []
    for _ in range(n_sets):
        try:
            trials.append(trial(cell, rng))
        except sf.InputError:
            if not cell.question:
                raise
    truth, low, high, *textbook = np.array(trials).T

    def coverage(low, high):
        return 100 * ((low <= truth) & (truth <= high)).sum(axis=1) / n_sets

    held, beside = coverage(low, high), "|"
    if textbook:
        with np.errstate(invalid="ignore"):
            width = np.nanmedian((high - low) / (textbook[1] - textbook[0]), axis=1).max()
        beside = f"{coverage(*textbook).min():.1f} | {width:.2f}"
    return f"| `{cell.name}` | {held.min():.1f} | {held.max():.1f} | {beside} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("patterns", nargs="*", default=["*"], help="cells to run, such as 'poisson*'")
    parser.add_argument("--sets", type=int, default=10_000, help="data sets for each cell")
    parser.add_argument("--processes", type=int, default=1)
    options = parser.parse_args()
    chosen = [i for i, cell in enumerate(CELLS) if any(fnmatch(cell.name, pattern) for pattern in options.patterns)]
    print("| Cell | Lowest, % | Highest, % | Textbook, % | Width |\n|---|--:|--:|--:|--:|")
    with ProcessPoolExecutor(options.processes) as pool:
        for line in (map if options.processes == 1 else pool.map)(partial(row, options.sets), chosen):
            print(line, flush=True)


if __name__ == "__main__":
    main()
