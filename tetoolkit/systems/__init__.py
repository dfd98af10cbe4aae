"""Simulated systems whose links are known."""

from tetoolkit.systems.flaws import FLAWS
from tetoolkit.systems.simulation import SYSTEMS, simulate

__all__ = ["FLAWS", "SYSTEMS", "simulate"]
