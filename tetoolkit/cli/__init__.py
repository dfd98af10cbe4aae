"""The ``tetoolkit`` command."""

from tetoolkit.cli.command import main

__all__ = ["main"]
