"""Simulated systems whose links are known."""

from tetoolkit.systems.simulation import SYSTEMS, simulate

__all__ = ["SYSTEMS", "simulate"]
