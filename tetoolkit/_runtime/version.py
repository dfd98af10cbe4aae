"""Versions that every result carries in its ``attrs``."""

from importlib.metadata import version

__version__ = version("tetoolkit")
FORMAT_VERSION = 1
