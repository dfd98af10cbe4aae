"""The ``tetoolkit`` command. Each subcommand is a module with ``add_arguments`` and ``run``."""

import argparse
import importlib
import sys
import warnings
from collections.abc import Sequence
from typing import Any

from tetoolkit._runtime.errors import InputError
from tetoolkit._runtime.version import __version__

_COMMANDS = {
    "lab": "open the course in JupyterLab, or the panels as an app",
    "infer": "infer the causal network of a recording",
    "reproduce": "recompute the tables and figures of Zhang 2018",
}


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command line and return its exit status."""
    arguments = sys.argv[1:] if arguments is None else arguments
    parser = argparse.ArgumentParser(prog="tetoolkit", description="Transfer entropy toolkit.")
    parser.add_argument("--version", action="version", version=f"tetoolkit {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in _COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if name in arguments[:1]:
            module = importlib.import_module(f"tetoolkit.cli.{name}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    options = parser.parse_args(arguments)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            return options.run(options) or 0
    except (InputError, OSError) as error:
        _say(f"error: {error}")
        return 2
    except KeyboardInterrupt:
        _say("interrupted")
        return 130


def _show_warning(message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
    if not issubclass(category, DeprecationWarning):  # those between libraries are not for users
        _say(f"warning: {message}")


def _say(message: str) -> None:
    print("tetoolkit:", " ".join(message.split()), file=sys.stderr)
