"""Which parameters an expression is linear in, and which of its parts are polynomials."""

from collections import defaultdict
from collections.abc import Sequence
from fractions import Fraction
from itertools import product
from math import isfinite

from snugfit.expr.graph import Node, in_order
from snugfit.expr.simplify import simplify

# The coefficient of each product of powers of the variables.
Polynomial = dict[tuple[int, ...], Fraction]

# A part with more terms than a model may have parameters is not worth expanding.
_MOST_TERMS = 500


def linear_names(root: Node, candidates: Sequence[str]) -> tuple[str, ...]:
    """Candidates in which the expression is linear all at once. Of two that multiply, the earlier is kept."""
    remaining = set(candidates)
    products = []
    for node in in_order(simplify([root])):
        if node.op == "mul":
            products.append((node.args[0].names, node.args[1].names))
            remaining -= node.args[0].names & node.args[1].names
        elif node.op in ("div", "where"):
            remaining -= node.args[node.op == "div"].names
        elif node.args and node.op not in ("add", "sub", "neg"):
            remaining -= node.names
    linear = []
    for name in candidates:
        if name in remaining:
            linear.append(name)
            for first, second in products:
                remaining -= second if name in first else first if name in second else set()
    return tuple(linear)


def polynomials(roots: Sequence[Node], variables: Sequence[str]) -> list[Polynomial | None]:
    """Each simplified expression multiplied out exactly, or None if it is no polynomial in the variables."""
    constant = (0,) * len(variables)
    found: dict[Node, Polynomial | None] = {}
    for node in in_order(roots):
        args = [known for arg in node.args if (known := found[arg]) is not None]
        if node.op == "number" and isfinite(node.value):
            found[node] = {constant: Fraction(node.value)} if node.value else {}
        elif node.op == "symbol" and node.name in variables:
            found[node] = {tuple(int(name == node.name) for name in variables): Fraction(1)}
        else:
            found[node] = _combine(node, args, constant) if args and len(args) == len(node.args) else None
    return [found[root] for root in roots]


def _combine(node: Node, args: list[Polynomial], constant: tuple[int, ...]) -> Polynomial | None:
    first, last = args[0], args[-1]
    if node.op == "neg":
        return {powers: -value for powers, value in first.items()}
    if node.op in ("add", "sub"):
        sign = 1 if node.op == "add" else -1
        return {p: value for p in first | last if (value := first.get(p, Fraction()) + sign * last.get(p, 0))}
    if node.op in ("mul", "chain"):
        return _multiply(first, last)
    if node.op == "div" and set(last) == {constant}:
        return _multiply(first, {constant: 1 / last[constant]})
    if node.op == "pow" and set(last) == {constant} and last[constant] in range(_MOST_TERMS):
        power: Polynomial | None = {constant: Fraction(1)}
        for _ in range(int(last[constant])):
            power = power and _multiply(power, first)
        return power
    return None


def _multiply(first: Polynomial, second: Polynomial) -> Polynomial | None:
    if len(first) * len(second) > 2 * _MOST_TERMS:
        return None
    terms: Polynomial = defaultdict(Fraction)
    for (powers, value), (other_powers, other) in product(first.items(), second.items()):
        terms[tuple(map(sum, zip(powers, other_powers, strict=True)))] += value * other
    too_large = any(
        sum(powers) > _MOST_TERMS or max(value.numerator.bit_length(), value.denominator.bit_length()) > 8192
        for powers, value in terms.items()
    )
    return None if too_large else {powers: value for powers, value in terms.items() if value}
