"""Reading recordings and results from files, and writing results."""

from tetoolkit.io.loading import load
from tetoolkit.io.writing import save

__all__ = ["load", "save"]
