"""Users' text made safe to show: no control characters, and none that a console cannot write."""

import codecs
import sys
import unicodedata

_SPELLED = {
    "±": "+/-", "²": "^2", "³": "^3", "⁻": "^-", "¹": "1", "−": "-", "–": "-", "×": "*", "·": "*", "…": "...",
    "⋮": ":", "√": "sqrt", "Σ": "Sum ", "°": "deg", "′": "'", "≈": "~", "≤": "<=", "≥": ">=", "∂": "d",
}  # fmt: skip


def visible(text: str) -> str:
    """The text on one line, with control characters written out, so that they cannot act."""
    return text if text.isprintable() else "".join(map(_visible, text))


def writable(text: str, encoding: str | None = None) -> str:
    """The text with whatever an encoding lacks spelled out; by default that of standard output.

    >>> writable("τ = 2.0 ± 0.1 µs", "ascii")
    'tau = 2.0 +/- 0.1 mus'
    """
    encoding = encoding or getattr(sys.stdout, "encoding", None) or "utf-8"
    return text.encode(encoding, "snugfit.spell").decode(encoding)


def width_of(text: str) -> int:
    """The columns that the text takes in a terminal."""
    if text.isascii():
        return len(text)
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF") for c in text)


def greek_name(char: str) -> str | None:
    """A Greek letter's name, such as "tau" or "Omega"; None for any other character."""
    words = unicodedata.name(unicodedata.normalize("NFKC", char)[0], "").split()
    if len(words) != 4 or (words[0], words[2]) != ("GREEK", "LETTER"):
        return None
    name = words[3].lower().replace("lamda", "lambda")
    return name.title() if words[1] == "CAPITAL" else name


def _visible(char: str) -> str:
    if char.isprintable():
        return char
    return " " if char.isspace() else _escaped(char)


def _escaped(char: str) -> str:
    return char.encode("unicode_escape").decode()


def _spell(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    char = error.object[error.start]
    return _SPELLED.get(char) or greek_name(char) or _escaped(char), error.start + 1


codecs.register_error("snugfit.spell", _spell)
