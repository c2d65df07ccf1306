"""The parts of a model that is a sum, such as its peaks and their baseline."""

from functools import reduce
from operator import add

from snugfit.expr.graph import Node, in_order
from snugfit.model.model import Model


def components(model: Model) -> tuple[list[Node], Node | None]:
    """The terms worth drawing apart, and the baseline that they stand on, which is the polynomial terms together.

    Terms with a parameter in common are one. A polynomial has no parts, and nor has one term above a constant.
    """
    if model.expression is None:
        return [], None
    variables = frozenset(model.variables)
    merged: list[Node] = []
    for term in _terms(model.expression):
        related = [other for other in merged if (other.names & term.names) - variables]
        merged = [*(other for other in merged if other not in related), reduce(add, related, term)]
    parts = [term for term in merged if not _is_polynomial(term, variables)]
    rest = [term for term in merged if term not in parts]
    baseline = reduce(add, rest) if rest else None
    is_sloping = baseline is not None and bool(baseline.names & variables)
    return (parts, baseline) if parts and len(parts) + is_sloping > 1 else ([], None)


def _terms(root: Node) -> list[Node]:
    terms, stack = [], [(root, False)]
    while stack:
        node, is_negated = stack.pop()
        if node.op in ("add", "sub"):
            stack += [(node.args[1], is_negated != (node.op == "sub")), (node.args[0], is_negated)]
        else:
            terms.append(-node if is_negated else node)
    return terms


def _is_polynomial(term: Node, variables: frozenset[str]) -> bool:
    def keeps(node: Node) -> bool:
        if node.op == "pow":
            return node.args[1].op == "number" and node.args[1].value.is_integer() and node.args[1].value >= 0
        if node.op == "div":
            return variables.isdisjoint(node.args[1].names)
        return node.op in ("symbol", "add", "sub", "mul", "neg")

    return all(keeps(node) for node in in_order([term]) if node.names & variables)
