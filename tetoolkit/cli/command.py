"""The ``tetoolkit`` command. Each subcommand is a module with ``add_arguments`` and ``run``."""

import argparse
import atexit
import gc
import importlib
import io
import sys
import warnings
from collections.abc import Sequence
from typing import Any

from tetoolkit._runtime.errors import InputError
from tetoolkit._runtime.version import __version__
from tetoolkit.cli.flags import with_flags

_COMMANDS = {
    "lab": "open the course in JupyterLab, or the panels as an app",
    "infer": "infer the causal network of a recording",
    "reproduce": "recompute the tables and figures of Zhang 2018",
}


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command line and return its exit status."""
    if arguments is None:
        arguments = sys.argv[1:]
        _set_up_process()
    parser = argparse.ArgumentParser(prog="tetoolkit", description="Transfer entropy toolkit.")
    parser.add_argument("--version", action="version", version=f"tetoolkit {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in _COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if name in arguments[:1]:
            module = importlib.import_module(f"tetoolkit.cli.{name}")
            module.add_arguments(command)
            command.set_defaults(run=module.run, usage=command.format_usage)
    options = parser.parse_args(arguments)

    def say(message: str) -> None:
        line = with_flags(" ".join(message.split()), options.usage())
        print("tetoolkit:", line, file=sys.stderr)

    def show_warning(message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
        if not issubclass(category, DeprecationWarning):  # those are between libraries
            say(f"warning: {message}")

    try:
        with warnings.catch_warnings():
            warnings.showwarning = show_warning
            return options.run(options) or 0
    except (InputError, OSError) as error:
        say(f"error: {error}")
        return 2
    except KeyboardInterrupt:
        say("interrupted")
        return 130


def _set_up_process() -> None:
    """Settings for a process that runs this command and nothing else."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a console may lack the letters of a name
        sys.stdout.reconfigure(errors="backslashreplace")
    # Importing is most of a short run. It makes many objects and no garbage.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
