"""The rows of a long table in order of their groups."""

from snugfit.kernels.compile import kernel
from snugfit.kernels.signatures import IntVector, IntVectorIn


@kernel
def sort_runs(starts: IntVectorIn, lengths: IntVectorIn, codes: IntVectorIn, places: IntVector, out: IntVector) -> None:
    """List rows group by group, from runs of rows that each have a group's code. A group's list begins at its place."""
    for run in range(codes.size):
        for row in range(starts[run], starts[run] + lengths[run]):
            out[places[codes[run]]] = row
            places[codes[run]] += 1
