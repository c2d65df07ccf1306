"""The public functions and the results that they return."""

# Numba is imported here, near the top of the stack. Some twenty imports deep, its set-up can straddle two chunks of
# CPython's frame stack, and then maps and unmaps memory at each of thousands of calls: a fifth of a command's time.
import snugfit.kernels.compile  # noqa: F401
