"""Which parameters get a panel."""

from collections.abc import Sequence

from snugfit.errors import InputError
from snugfit.model.model import Model


def chosen_params(
    model: Model, fixed: frozenset[int], params: str | Sequence[str] | None, by_default: int, most: int
) -> tuple[list[str], list[str]]:
    """The parameters named, or else the first free ones; and a note, if that leaves some out."""
    if params is None:
        free = [name for index, name in enumerate(model.params) if index not in fixed] or list(model.params)
        note = f"{by_default} of {len(free)} parameters; see params="
        return free[:by_default], [note] * (len(free) > by_default)
    names = [params] if isinstance(params, str) else list(dict.fromkeys(params))
    if not 0 < len(names) <= most:
        raise InputError(f"params names {len(names)} parameters; one figure has room for 1 to {most}.")
    return [model.params[model.index(name, "params")] for name in names], []
