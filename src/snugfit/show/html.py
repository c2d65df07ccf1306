"""Blocks as HTML for a notebook or a page."""

from collections.abc import Sequence
from html import escape

from snugfit.show.characters import visible
from snugfit.show.document import Block, Bullets, Equation, Facts, Grid, Heading, Paragraph


def as_html(blocks: Sequence[Block]) -> str:
    """The blocks as one element, in which a notebook will not read dollar signs as LaTeX."""
    return "\n".join(['<div class="snugfit tex2jax_ignore mathjax_ignore">', *map(_element, blocks), "</div>"])


def html_text(text: str) -> str:
    """Text that stays text, in an element or an attribute."""
    return escape(visible(text))


def _element(block: Block) -> str:
    match block:
        case Heading(text):
            return f"<h3>{html_text(text)}</h3>"
        case Paragraph(text):
            return f"<p>{html_text(text)}</p>"
        case Bullets(items):
            return f"<ul>{''.join(f'<li>{html_text(item)}</li>' for item in items)}</ul>"
        case Facts(pairs):
            rows = "".join(f"<tr>{_cell('th', label, 'l')}{_cell('td', text, 'l')}</tr>" for label, text in pairs)
            return f'<table class="facts">{rows}</table>'
        case Equation(text, pieces):
            math = "<wbr/>".join(f'<math displaystyle="true">{piece.mathml}</math>' for piece in pieces)
            return f'<p class="equation">{math or f"<code>{html_text(text)}</code>"}</p>'
        case Grid(header, body):
            head, rows = _row("th", header, block), "\n".join(_row("td", row, block) for row in body)
            return f'<table class="grid"><thead>{head}</thead><tbody>\n{rows}\n</tbody></table>'


def _row(tag: str, cells: Sequence[str], grid: Grid) -> str:
    return f"<tr>{''.join(_cell(tag, *pair) for pair in zip(cells, grid.alignments, strict=True))}</tr>"


def _cell(tag: str, text: str, align: str) -> str:
    return f'<{tag} style="text-align: {"left" if align == "l" else "right"}">{html_text(text)}</{tag}>'
