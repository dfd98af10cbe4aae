"""What MkDocs adds to the manual: unlisted pages, the API's entries, and equations as MathML."""

import html
import re
from pathlib import Path
from typing import Any

from latex2mathml.converter import convert

import tetoolkit as te

_SUBPACKAGES = ("plot", "panels", "datasets")
_EQUATION = re.compile(r'<(span|div) class="arithmatex">\\[(\[](.*?)\\[)\]]</\1>', re.S)


def on_config(config: Any) -> None:
    """Add each page that the navigation does not list to the section of its folder."""
    docs = Path(config.docs_dir)
    for section in config.nav:
        for title, listed in section.items() if isinstance(section, dict) else ():
            pages = (
                page.relative_to(docs).as_posix() for page in docs.glob(f"{title.lower()}/*.md")
            )
            listed += sorted(set(pages) - set(listed))


def on_page_markdown(markdown: str, page: Any, **_: Any) -> str:
    """Add an entry for each public name to the API page."""
    if page.file.src_uri != "api.md":
        return markdown
    modules = {"te": te} | {f"te.{name}": getattr(te, name) for name in _SUBPACKAGES}
    for title, module in modules.items():
        names = sorted(name for name in module.__all__ if callable(getattr(module, name)))
        markdown += f"\n\n## {title}\n"
        markdown += "".join(f"\n::: {getattr(module, name).__module__}.{name}\n" for name in names)
    return markdown


def on_page_content(content: str, **_: Any) -> str:
    """Turn each equation into MathML, which browsers draw without a script."""
    displays = {"span": "inline", "div": "block"}
    return _EQUATION.sub(lambda m: convert(html.unescape(m[2]), display=displays[m[1]]), content)
