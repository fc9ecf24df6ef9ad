"""Typeset the manual's LaTeX as MathML while it is built, so that a page needs no script or font from elsewhere."""

import html
import re

from math_core import LatexError, LatexToMathML
from mkdocs.exceptions import PluginError
from mkdocs.structure.pages import Page

# How the arithmatex extension marks $...$ and $$...$$.
FORMULA = re.compile(r'<(span|div) class="arithmatex">\\[(\[](.*?)\\[)\]]</\1>', re.DOTALL)


def on_page_content(content: str, page: Page, **_: object) -> str:
    def typeset(found: re.Match[str]) -> str:
        tag, latex = found[1], html.unescape(found[2])
        try:
            mathml = LatexToMathML().convert_with_local_state(latex, displaystyle=tag == "div")
        except LatexError as error:
            raise PluginError(f"A formula in {page.file.src_uri} cannot be typeset: {error}") from error
        return f'<{tag} class="arithmatex">{mathml}</{tag}>'

    return FORMULA.sub(typeset, content)
