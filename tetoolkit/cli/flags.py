"""Messages that name Python keywords, reworded for the command line."""

import re
import shlex

# A keyword with the value that a message suggests for it, if that needs another spelling.
_KEYWORD = re.compile(
    r"(?:te\.select\(data, )?\b(\w+)="
    r"(True or False|True|False|\.\.\.\)|'\w+'\)|\{.*?\}|[(\[].*?[)\]]|)"
)


def with_flags(message: str, usage: str) -> str:
    """``message`` with each ``name=value`` spelled as its flag, if ``usage`` lists that flag."""

    def as_flag(match: re.Match[str]) -> str:
        name, value = match[1].replace("_", "-"), match[2]
        if name == "header" and not value:  # it is followed by the row's name
            name = "header-row"
        if not re.search(rf"--{name}\b(?!-)", usage):
            return match[0]
        if value.startswith(("True", "False")):
            return " or ".join(f"--{'no-' * (v == 'False')}{name}" for v in value.split(" or "))
        if value.startswith("{"):  # codes by channel
            pairs = re.findall(r"'?([^{']+)'?: \[?([^]]*)\]?,? ?", value[1:-1])
            return shlex.join([f"--{name}", *(f"{k}={v.replace(' ', '')}" for k, v in pairs)])
        if value:
            return shlex.join([f"--{name}", *re.findall("'([^']*)'", value)])
        return f"--{name}" + " " * bool(re.match(r"[^.,\s]", message[match.end() :]))

    return _KEYWORD.sub(as_flag, message)
