"""Make the manual's formulas show as they do on GitHub, with no script or font from elsewhere."""

import html
import re

from math_core import LatexError, LatexToMathML
from mkdocs.exceptions import PluginError
from mkdocs.structure.pages import Page

# How the arithmatex extension marks $...$ and $$...$$.
FORMULA = re.compile(r'<(span|div) class="arithmatex">\\[(\[](.*?)\\[)\]]</\1>', re.DOTALL)
TABLE_ROW = re.compile(r"^\|.*$", re.MULTILINE)
CODE = re.compile(r"`[^`]+`")


def on_page_markdown(markdown: str, **_: object) -> str:
    """In a table, GitHub needs the bar of `(1 | g)` escaped, and MkDocs would print the backslash."""

    def unescape(row: re.Match[str]) -> str:
        return CODE.sub(lambda code: code[0].replace(r"\|", "|"), row[0])

    return TABLE_ROW.sub(unescape, markdown)


def on_page_content(content: str, page: Page, **_: object) -> str:
    """Typeset LaTeX as MathML."""

    def typeset(found: re.Match[str]) -> str:
        tag, latex = found[1], html.unescape(found[2])
        try:
            mathml = LatexToMathML().convert_with_local_state(latex, displaystyle=tag == "div")
        except LatexError as error:
            raise PluginError(f"A formula in {page.file.src_uri} cannot be typeset: {error}") from error
        return f'<{tag} class="arithmatex">{mathml}</{tag}>'

    return FORMULA.sub(typeset, content)
