"""Selectors: ways to choose, for one target, the channels and lags that explain it."""

from tetoolkit.selectors.registry import SELECTORS, Calibrated, Criterion, Selector, as_selector

__all__ = ["SELECTORS", "Calibrated", "Criterion", "Selector", "as_selector"]
