"""Comparing models: `fitting` fits and ranks them, `builtins` chooses them if none is named, `result` holds them."""

from snugfit.api.compare.fitting import compare
from snugfit.api.compare.result import Comparison

__all__ = ["Comparison", "compare"]
