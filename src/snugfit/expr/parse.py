"""From the text of a formula to its graph. The text is never run as Python."""

import math
import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache, reduce
from typing import NamedTuple, NoReturn

from snugfit.errors import InputError, suggestion
from snugfit.expr.graph import Node, apply, number, symbol
from snugfit.expr.operators import FUNCTIONS, OPERATORS

MAX_LENGTH = 20_000  # Characters; fifty peaks take 2,000.
MAX_DEPTH = 100  # Nested brackets, signs and powers.
MAX_NAMES = 1_000  # Parameters and variables. Memory grows as the square of this.

_SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹⁻"
_FRACTIONS = "¼-¾⅐-⅞"  # Python counts these as letters.
_TOKEN = re.compile(
    rf"""\s*(?:
      (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
    | (?P<fraction>[{_FRACTIONS}])
    | (?P<raised>⁻?[{_SUPERSCRIPTS[:-1]}]+)
    | (?:(?:np|numpy|math)\.)?(?P<name>[^\W\d{_SUPERSCRIPTS}][^\W{_SUPERSCRIPTS}]*)
    | `(?P<quoted>[^`]+)`
    | (?P<sign>\*\*|//|[<>=!]=|\S)
    )""",
    re.VERBOSE,
)
_DEFINITION = re.compile(r"\w\s*\([\w\s,]*\)\s*=(?!=)")  # As in "f(x) = ".
# Signs as word processors write them.
_PLAIN_SIGNS = {"−": "-", "–": "-", "×": "*", "·": "*", "⋅": "*", "÷": "/", "^": "**", "≤": "<=", "≥": ">="}
_PLAIN_DIGITS = str.maketrans(_SUPERSCRIPTS, "0123456789-")

_COMPARISON, _PRODUCT, _UNARY, _POWER = 3, 5, 6, 7
# Each infix sign's operator and precedence.
INFIX = {
    "|": ("or", 1),
    "&": ("and", 2),
    "<": ("lt", _COMPARISON),
    "<=": ("le", _COMPARISON),
    ">": ("gt", _COMPARISON),
    ">=": ("ge", _COMPARISON),
    "==": ("eq", _COMPARISON),
    "!=": ("ne", _COMPARISON),
    "+": ("add", 4),
    "-": ("sub", 4),
    "*": ("mul", _PRODUCT),
    "/": ("div", _PRODUCT),
    "//": ("floordiv", _PRODUCT),
    "%": ("mod", _PRODUCT),
    "**": ("pow", _POWER),
}
_HINTS = {
    "[": "; use round brackets",
    "{": "; use round brackets",
    ",": "; write decimals with a point",
    "`": "; put a column's name between two backticks",
    "=": "; a formula has at most one =, and == compares",
    ")": "; no bracket is open here",
}


@dataclass(frozen=True)
class Formula:
    """The two sides of a formula. `names` are those on the right, in order of first appearance."""

    left: Node | None
    right: Node
    names: tuple[str, ...]
    quoted: frozenset[str]


class _Token(NamedTuple):
    kind: str
    text: str
    at: int


@lru_cache(maxsize=256)
def parse(text: str, *, implied_products: bool = False) -> Formula:
    """The formula in `text`, or an InputError that points at the fault.

    With `implied_products`, as in equations typed by hand, "2x" and "3(x + 1)" are products.

    >>> parse("log(y) = a - b*x").names
    ('a', 'b', 'x')
    """
    if len(text) > MAX_LENGTH:
        raise InputError(f"The formula has {len(text):,} characters; the limit is {MAX_LENGTH:,}. Shorten it.")
    if not text.strip():
        raise InputError("The formula is empty. Give one such as 'm*x + c'.")
    return _Parser(text, implied_products).formula()


class _Parser:
    """Precedence climbing over a list of tokens."""

    def __init__(self, text: str, implied_products: bool) -> None:
        self.text, self.implied_products = text, implied_products
        self.tokens = [_Token("end", "", len(text.rstrip()))]
        for match in reversed(list(_TOKEN.finditer(text.rstrip()))):
            kind = match.lastgroup or ""
            word = _PLAIN_SIGNS.get(match[kind], match[kind]) if kind == "sign" else match[kind]
            at = match.start(kind)
            if kind == "fraction":
                kind, word = "number", repr(unicodedata.numeric(word))
            self.tokens.append(_Token(kind, word, at))
        self.names: dict[str, None] = {}
        self.quoted: set[str] = set()

    def formula(self) -> Formula:
        left, right = None, self.expression(0, 0)
        if self.takes("="):
            self.names.clear()
            left, right = right, self.expression(0, 0)
        if self.tokens[-1].kind != "end":
            self.unexpected(self.tokens[-1])
        return Formula(left, right, tuple(self.names), frozenset(self.quoted))

    def takes(self, sign: str) -> bool:
        found = self.tokens[-1][:2] == ("sign", sign)
        if found:
            self.tokens.pop()
        return found

    def expression(self, weakest: int, depth: int) -> Node:
        """Operands joined by signs that bind at least as tightly as `weakest`."""
        if depth > MAX_DEPTH:
            self.fail(self.tokens[-1], f"The formula nests more than {MAX_DEPTH} levels deep; write it flatter")
        left = self.operand(depth)
        compared: Node | None = None
        while True:
            token = self.tokens[-1]
            implied = token.kind in ("name", "quoted", "number") or token[:2] == ("sign", "(")
            if implied and (not self.implied_products or token.kind == "number"):
                self.fail(
                    token,
                    "An operator is missing; write * to multiply, or backticks round a name with spaces",
                )
            op, precedence = INFIX.get("*" if implied else token.text, ("", -1))
            if precedence < weakest:
                return left
            if not implied:
                self.tokens.pop()
            right = self.expression(_UNARY, depth + 1) if op == "pow" else self.expression(precedence + 1, depth)
            if precedence == _COMPARISON and compared:
                left = apply("and", left, apply(op, compared, right))
            else:
                left = apply(op, left, right)
            compared = right if precedence == _COMPARISON else None

    def operand(self, depth: int) -> Node:
        if self.takes("-"):
            return -self.expression(_UNARY, depth + 1)
        if self.takes("+"):
            return self.expression(_UNARY, depth + 1)
        node = self.atom(depth)
        if self.tokens[-1].kind == "raised":
            return node ** float(self.tokens.pop().text.translate(_PLAIN_DIGITS))
        return node

    def atom(self, depth: int) -> Node:
        token = self.tokens.pop()
        if token.kind == "number":
            if math.isinf(float(token.text)):
                self.fail(token, "This number is too large; the limit is 1.8e308")
            return number(float(token.text))
        if token.kind == "name" and token.text in ("pi", "π"):
            return number(math.pi, "pi")
        if token.kind == "name" and (token.text in FUNCTIONS or not self.implied_products) and self.takes("("):
            return self.call(token, depth)
        if token.kind in ("name", "quoted"):
            self.names[token.text] = None
            if len(self.names) > MAX_NAMES:
                self.fail(token, f"The formula has more than {MAX_NAMES:,} names; use fewer parameters or variables")
            if token.kind == "quoted":
                self.quoted.add(token.text)
            return symbol(token.text)
        if token[:2] != ("sign", "("):
            self.unexpected(token, expected="; a number, a name or ( belongs here")
        inner = self.expression(0, depth + 1)
        self.close(token)
        return inner

    def call(self, name: _Token, depth: int) -> Node:
        if name.text not in FUNCTIONS:
            cure = suggestion(name.text, FUNCTIONS) or f" To multiply, write {name.text}*(...)."
            if _DEFINITION.match(self.text, name.at):
                cure = " Left of the =, write y or a column's name, with no brackets."
            self.fail(name, f"There is no function {name.text!r}", cure)
        op = FUNCTIONS[name.text]
        args = [self.expression(0, depth + 1)]
        while self.takes(","):
            args.append(self.expression(0, depth + 1))
        self.close(name)
        n_args = OPERATORS[op].n_args
        if op in ("min", "max") and len(args) > n_args:
            return reduce(lambda a, b: apply(op, a, b), args)
        if len(args) != n_args:
            self.fail(name, f"{name.text} takes {n_args} argument{'s' * (n_args > 1)}, not {len(args)}")
        return apply(op, *args)

    def close(self, opening: _Token) -> None:
        if self.tokens[-1].kind == "end":
            self.fail(opening, "This bracket is never closed; add a )")
        if not self.takes(")"):
            self.unexpected(self.tokens[-1])

    def unexpected(self, token: _Token, expected: str = "") -> NoReturn:
        if token.kind == "end":
            self.fail(token, f"The formula ends too soon{expected}")
        hint = expected if expected and token.text not in "[{`" else _HINTS.get(token.text, "")
        self.fail(token, f"Unexpected {token.text!r}{hint}")

    def fail(self, token: _Token, problem: str, cure: str = "") -> NoReturn:
        begin = max(0, token.at - 40)
        shown = "".join(c if c.isprintable() else " " for c in self.text[begin : token.at + 30])
        pointer = " " * (token.at - begin) + "^"
        raise InputError(f"{problem} (character {token.at + 1}).{cure}\n  {shown}\n  {pointer}")
