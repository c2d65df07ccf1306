"""Models from Python functions: traced where that gives the function's own values, and called where not."""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from snugfit.arrays import Floats
from snugfit.expr.trace import trace
from snugfit.model.function_called import EPSILON, OUT_OF_DOMAIN, FunctionModel, as_values, call, hushed
from snugfit.model.function_names import Named, named
from snugfit.model.function_traced import agrees, traced_model
from snugfit.model.model import Model

_GOLDEN = (math.sqrt(5) - 1) / 2  # Its multiples never repeat, modulo 1.
_SHORT = 5_000  # Up to this many points, it pays to remember the first call's values.


def function_model(
    function: Callable[..., Any], x: Floats, start: Any = None, bounds: Any = None, fixed: Any = None
) -> Model:
    """The model for `function(x, a, b, ...)`, checked on one curve's x, (n_variables, n_points).

    The options are as the user gave them. They say where the function may be called, and count its *args.
    """
    return model_with_options(named(function, len(x), start, fixed), x, start, bounds, fixed)


def model_with_options(function: Named, x: Floats, start: Any, bounds: Any, fixed: Any) -> Model:
    """As `function_model`, for a function whose names are known. Faults in the options are left for their checker."""
    params = function.params
    values, lower, upper = [math.nan] * len(params), [-math.inf] * len(params), [math.inf] * len(params)
    for option in (start, fixed):
        with suppress(TypeError, ValueError, IndexError):
            for name, value in option.items() if hasattr(option, "items") else zip(params, option, strict=False):
                values[params.index(name)] = float(value if isinstance(value, float | int) else np.ravel(value)[0])
    with suppress(TypeError, ValueError, AttributeError):
        for name, (low, high) in bounds.items() if bounds else ():
            lower[params.index(name)] = -math.inf if low is None else float(low)
            upper[params.index(name)] = math.inf if high is None else float(high)
    return model_of(function, x, np.array(values), lower, upper)


def model_of(function: Named, x: Floats, start: Floats, lower: Any = None, upper: Any = None, **settings: Any) -> Model:
    """The model for a start with NaN where none was given. `settings` go to a `FunctionModel`, if one is needed."""
    run, name, variables, params = function
    given = start.tolist()
    is_started = math.isfinite(sum(given))
    probe = start if is_started else np.where(np.isfinite(start), start, _generic(len(params), lower, upper))
    text = f"{name}({', '.join(variables + params)})"
    with np.errstate(all="ignore") if is_started else hushed():
        # Numbers come first, so that whatever the function caches on its first call is no tracer.
        result = call(run, x, list(probe), () if is_started else OUT_OF_DOMAIN)
        first = as_values(result, x.shape[1]).copy()
        steps = trace(run, len(params), len(x))
        if not isinstance(steps, str):
            model = traced_model(steps, params, variables, text)
            # A start of zeros and ones can hide a difference.
            is_generic = 0.0 not in given and 1.0 not in given
            if agrees(model, probe, x, first) and (is_generic or _agrees_elsewhere(model, run, x, lower, upper)):
                return model
            steps = "it gives other values when it is traced"
    dtype = getattr(result, "dtype", None)
    settings.setdefault("precision", float(np.finfo(dtype).eps) if dtype in (np.float32, np.float16) else EPSILON)
    called = FunctionModel(text, params, variables, None, function=run, reason=steps, start=start, **settings)
    if result is not None:
        called.has_answered.add(True)
        if x.size <= _SHORT:
            called.known[probe.tobytes(), x.tobytes()] = first
    return called


def _agrees_elsewhere(model: Model, run: Callable[..., Any], x: Floats, lower: Any, upper: Any) -> bool:
    probe = _generic(len(model.params), lower, upper)
    return agrees(model, probe, x, as_values(call(run, x, list(probe), OUT_OF_DOMAIN), x.shape[1]))


def _generic(n_params: int, lower: Any, upper: Any) -> Floats:
    """Values inside the bounds that are unlike each other and unlike any round number."""
    values = []
    for j in range(n_params):
        share = 0.3 + 0.6 * ((j + 1) * _GOLDEN % 1)
        low, high = -math.inf if lower is None else lower[j], math.inf if upper is None else upper[j]
        if not low < share < high:
            near, sign = (low, 1) if share <= low else (high, -1)
            share = near + sign * share * min(high - low, abs(near) or 1.0)
        values.append(share)
    return np.array(values)
