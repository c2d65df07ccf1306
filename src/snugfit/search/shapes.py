"""How an expression is built from terms and factors, which is what gives each parameter its role."""

import math
from collections.abc import Iterator
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

from snugfit.expr.graph import ONE, Node, apply, in_order, number
from snugfit.expr.simplify import simplify
from snugfit.model.components import summands
from snugfit.model.model import Model

SUMS = ("add", "sub")
PERIODIC = ("sin", "cos", "floor")
SWITCHES = ("lt", "le", "eq", "min", "max", "abs", "sign", "floor")
_ALGEBRAIC = (*SUMS, "mul", "div", "neg", "pow", "sqrt")


class Term(NamedTuple):
    """A coefficient, which holds no variable, times a shape, which is ONE or does."""

    coefficient: Node
    shape: Node
    whole: Node


class Layout(NamedTuple):
    """A model's free parameters, by index, as the search sees them.

    Each of `parts` shapes one piece of the curve, such as one peak of several. `amplitudes` are the linear
    parameters that scale such pieces, and `swaps` pair up the parameters of unlike ones. Each of `switches` is the
    `crossing` of a corner or jump, with its parameters. A model `is_nested` if parameters act through a function of
    a function, as in exp(-exp(-k*x)). It `has_twins` if several linear parameters scale one shape, as in
    (a + b*x)*exp(-k*x): one of them can then make up for a change in that shape, to either side.
    """

    root: Node | None
    linear: frozenset[int]
    nonlinear: frozenset[int]
    parts: tuple[frozenset[int], ...]
    n_waves: int = 1  # A function that cannot be traced may have one.
    phases: frozenset[int] = frozenset()
    amplitudes: frozenset[int] = frozenset()
    swaps: tuple[tuple[list[int], list[int]], ...] = ()
    switches: tuple[tuple[Node, list[int]], ...] = ()
    is_nested: bool = False
    has_twins: bool = False
    n_variables: int = 1

    @property
    def is_periodic(self) -> bool:
        return self.n_waves > 0

    @property
    def has_several_peaks(self) -> bool:
        """Or steps, or waves: terms with an amplitude each, and more than one parameter to shape them."""
        return 1 < len(self.amplitudes) < len(self.nonlinear)

    @property
    def is_simple(self) -> bool:
        """Whether so few parameters shape the curve that a minimum which many starts reach is the best."""
        is_small = len(self.nonlinear - self.phases) <= 2 * self.n_variables
        return is_small and self.n_waves <= 1 and not (self.switches or self.has_twins)


def layout_of(model: Model, fixed: frozenset[int]) -> Layout:
    """The layout of the parameters that are not fixed."""
    # The outline of a traced function has symbols for its numbers, whose values the search needs.
    return _layout(model.outline if model.expression is None else model, fixed)


@lru_cache(maxsize=256)
def _layout(model: Model, fixed: frozenset[int]) -> Layout:
    linear = frozenset(model.linear(fixed))
    nonlinear = frozenset(range(len(model.params))) - fixed - linear
    if model.expression is None:
        each = tuple(frozenset([j]) for j in sorted(nonlinear) if len(nonlinear) > 1)
        return Layout(None, linear, nonlinear, each)
    [root], variables = simplify([model.expression]), frozenset(model.variables)

    def indices(names: frozenset[str]) -> frozenset[int]:
        return frozenset(j for j in nonlinear if model.params[j] in names)

    nodes = [node for node in in_order([root]) if node.names & variables and indices(node.names)]
    parts = dict.fromkeys(map(indices, _pieces(root, variables)))
    pieces = [term for term in terms(root, variables) if indices(term.shape.names)]
    waves = [node.args[0] for node in nodes if node.op in PERIODIC]
    shaping = [j for term in pieces for j in indices(term.shape.names)]
    is_scaled_inside = any(model.params[j] in term.shape.names for term in pieces for j in linear)
    calls = {node for node in nodes if node.op not in _ALGEBRAIC}
    return Layout(
        root,
        linear,
        nonlinear,
        parts=tuple(part for part in parts if part and part != nonlinear),
        n_waves=len(set(waves)),
        phases=indices(frozenset(part.name for wave in waves for _, part in summands(wave))),
        amplitudes=frozenset(j for term in pieces for j in linear if model.params[j] in term.coefficient.names),
        swaps=tuple(_swaps([(term.shape, sorted(indices(term.shape.names))) for term in pieces])),
        switches=tuple((crossing(node), sorted(indices(node.names))) for node in nodes if node.op in SWITCHES),
        is_nested=any(len(calls.intersection(nodes_of(call))) > 1 for call in calls),
        has_twins=not waves and (is_scaled_inside or len(set(shaping)) < len(shaping)),
        n_variables=len(variables & root.names),
    )


def crossing(switch: Node) -> Node:
    """An expression that changes sign wherever a switch goes from one way to another."""
    if switch.op == "floor":
        return apply("sin", math.pi * switch.args[0])
    return switch.args[0] - switch.args[1] if len(switch.args) == 2 else switch.args[0]


def _swaps(pieces: list[tuple[Node, list[int]]]) -> Iterator[tuple[list[int], list[int]]]:
    spelled = [([node.op for node in in_order([shape])], indices) for shape, indices in pieces]
    for (first_ops, first), (second_ops, second) in combinations(spelled, 2):
        if first_ops != second_ops and set(first).isdisjoint(second):
            yield first[: len(second)], second[: len(first)]


def _pieces(root: Node, variables: frozenset[str]) -> list[frozenset[str]]:
    """The names that each term, factor or branch has to itself, from the outside in."""
    found: list[frozenset[str]] = []
    queue, seen = [root], {root}
    for node in queue:
        if node.op in SUMS:
            children = [term.whole for term in terms(node, variables)]
        else:
            children = list(node.args) if node.op in ("mul", "div", "neg", "where") else []
        children = [child for child in children if child.names & variables]
        for child in children if len(children) > 1 else ():
            found.append(child.names.difference(*(other.names for other in children if other is not child)))
        queue.extend(child for child in dict.fromkeys(children) if child not in seen)
        seen.update(children)
    return found


@lru_cache(maxsize=4096)
def nodes_of(node: Node) -> list[Node]:
    """`in_order`, remembered."""
    return in_order([node])


@lru_cache(maxsize=4096)
def terms(node: Node, variables: frozenset[str]) -> tuple[Term, ...]:
    """The terms of a sum, with those that hold no variable gathered into the last."""
    found, constant = [], None
    for sign, part in summands(node):
        part = part if sign > 0 else -part
        if part.names & variables:
            found.append(Term(*_factored(part, variables), part))
        else:
            constant = part if constant is None else constant + part
    return (*found, Term(constant, ONE, constant)) if constant else tuple(found)


def _factored(root: Node, variables: frozenset[str]) -> tuple[Node, Node]:
    """A product's coefficient and shape."""
    done: dict[Node, tuple[Node, ...]] = {}
    for node in in_order([root], through=("neg", "mul", "div")):
        if not node.names & variables:
            done[node] = node, ONE
        elif node.op == "neg":
            coefficient, shape = done[node.args[0]]
            done[node] = number(-1) if coefficient is ONE else -coefficient, shape
        elif node.op in ("mul", "div"):
            pairs = zip(*(done[arg] for arg in node.args), strict=True)
            done[node] = tuple(
                a if b is ONE else a / b if node.op == "div" else b if a is ONE else a * b for a, b in pairs
            )
        else:
            done[node] = ONE, node
    return done[root][0], done[root][1]
