"""A report's references as BibTeX, and its table as LaTeX."""

import re
import unicodedata

_SYMBOLS = {"→": "\\rightarrow", "±": "\\pm", "−": "-", "×": "\\times", "µ": "\\mu"}
_IN_LATEX = str.maketrans(
    {each: f"\\{each}" for each in "&%$#_{}"}
    | {each: f"${_SYMBOLS.get(each, each)}$" for each in (*_SYMBOLS, *"<>|")}
    | {"\\": "\\textbackslash{}", "~": "\\textasciitilde{}", "^": "\\textasciicircum{}"}
    | {"[": "{[}", "*": "{*}", "–": "--"}  # the first two would be options of a line break
)
_ARTICLE = re.compile(
    r"(?P<author>.+?) \((?P<year>\d{4})\)\. (?P<title>.+?)\. "
    r"(?P<journal>[^.]+) (?P<volume>\d+), (?P<pages>[\w-]+)\."
)


def latex_table(rows: list[dict[str, str]]) -> str:
    """A ``tabular`` that needs no package."""
    lines = [" & ".join(map(_latex, row)) + " \\\\" for row in (rows[0], *map(dict.values, rows))]
    lines.insert(1, "\\hline")
    return "\n".join([f"\\begin{{tabular}}{{{'l' * len(rows[0])}}}", *lines, "\\end{tabular}"])


def bibtex(references: list[str]) -> str:
    """Entries for references of the form "Author AB, Other C (year). Title. Journal 1, 2-3."."""
    entries = []
    for match in _ARTICLE.finditer("\n".join(references)):
        fields = {name: _latex(value) for name, value in match.groupdict().items()}
        authors = (each.rsplit(" ", 1) for each in fields["author"].split(", "))
        fields["author"] = " and ".join(f"{last}, {'. '.join(first)}." for last, first in authors)
        fields["title"] = f"{{{fields['title']}}}"
        fields["pages"] = fields["pages"].replace("-", "--")
        words = (re.findall(r"\w+", part)[0] for part in match.group("author", "year", "title"))
        key = re.sub(r"[^a-z0-9]", "", "".join(words).lower())
        body = ",\n".join(f"  {name} = {{{value}}}" for name, value in fields.items())
        entries.append(f"@article{{{key},\n{body}\n}}")
    return "\n\n".join(entries)


def _latex(text: str) -> str:
    def raised(power: re.Match[str]) -> str:
        return f"$^{{-{unicodedata.normalize('NFKC', power[1])}}}$"

    return re.sub("⁻([⁰¹²³⁴-⁹]+)", raised, text.translate(_IN_LATEX))
