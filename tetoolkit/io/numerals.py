"""Decimal marks and thousands separators."""

import re
from collections.abc import Iterable
from typing import Any

from tetoolkit._runtime.errors import InputError

_SPACERS = " '’\xa0\u202f"
_PLAIN = rf"((\d+|\d{{1,3}}([.,{_SPACERS}]\d{{3}})+)([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?"
_SYMBOLS = "$€£¥%"
_SYMBOL = re.compile(rf"\s?[{_SYMBOLS}]\s?")
_AMOUNT = rf"([$€£¥] ?-?)?{_PLAIN}(\s?[{_SYMBOLS}])?"
#: A number in any usual spelling, also as money, a percentage, or a loss such as (1.50) or 1.50-.
NUMBER = re.compile(rf"[-+−]?{_AMOUNT}|\({_AMOUNT}\)|{_AMOUNT}-|[-+]?(?i:inf|infinity)")
_EITHER = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")  # 1.234 or 1,234
_OTHER_MARK = {".": ",", ",": "."}
_GROUPED = {
    mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}([{other}{_SPACERS}]\d{{3}})+([{mark}]\d*)?")
    for mark, other in _OTHER_MARK.items()
}


def decimal_mark(fields: Iterable[str], default: str | None) -> str:
    """The decimal mark that ``fields`` show. ``default`` settles those that could be either."""
    proof: dict[str, str] = {}
    doubtful, whole = None, False
    for field in filter(NUMBER.fullmatch, fields):
        marks = [character for character in field if character in ".,"]
        if not marks:
            whole = True
        elif _EITHER.fullmatch(_SYMBOL.sub("", field).strip("()-")):
            doubtful = field
        else:
            proof[_OTHER_MARK[marks[-1]] if marks.count(marks[-1]) > 1 else marks[-1]] = field
    if len(proof) == 1:
        return next(iter(proof))
    if proof:
        raise InputError(
            f"The file mixes decimal marks, as in {proof['.']!r} and {proof[',']!r}. Use one of "
            "them throughout, or say which counts with decimal='.' or decimal=','."
        )
    if doubtful is None or default is not None:
        return default or "."
    if "." in doubtful and not whole:
        return "."
    raise InputError(
        f"The mark in {doubtful!r} could be a decimal mark or separate thousands. Say which is "
        "the decimal mark, with decimal='.' or decimal=','."
    )


def plain_number(field: Any, mark: str) -> Any:
    """A number's text as Python spells it. Any other field only loses its outer blanks."""
    text = field.strip() if isinstance(field, str) else field
    if not isinstance(text, str) or not NUMBER.fullmatch(text):
        return text
    text = "-" + text.strip("()-") if text.endswith((")", "-")) else text
    hundredths = "e-2" if text.endswith("%") else ""
    text = _SYMBOL.sub("", text).replace("−", "-")
    if _GROUPED[mark].fullmatch(text):
        text = re.sub(f"[{_OTHER_MARK[mark]}{_SPACERS}]", "", text)
    return text.replace(mark, ".") + hundredths
