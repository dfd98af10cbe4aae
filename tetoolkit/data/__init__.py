"""The one place that checks input: whatever a user passes becomes a `Recording`."""

from tetoolkit._runtime.events import warn
from tetoolkit.data.checks import as_lags, require_rows, screen_channels, warn_undersampled
from tetoolkit.data.reading.containers import as_recording, as_variables
from tetoolkit.data.recording import Recording, as_list

__all__ = [
    "Recording",
    "as_lags",
    "as_list",
    "as_recording",
    "as_variables",
    "require_rows",
    "screen_channels",
    "warn",
    "warn_undersampled",
]
