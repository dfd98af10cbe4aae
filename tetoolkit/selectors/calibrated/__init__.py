"""The default selector. The manual's page "The default method" states it in the same steps."""

from tetoolkit.selectors.calibrated.selector import Calibrated

__all__ = ["Calibrated"]
