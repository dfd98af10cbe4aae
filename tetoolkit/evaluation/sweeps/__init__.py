"""Sweeps: methods scored on many realizations of a system."""

from tetoolkit.evaluation.sweeps.run import stream_sweep, sweep

__all__ = ["stream_sweep", "sweep"]
