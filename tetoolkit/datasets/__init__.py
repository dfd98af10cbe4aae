"""Public recordings, downloaded on first use, checked against their hashes, and cached.

Where the environment variable ``TETOOLKIT_DATA`` names a folder, they are read from its
subfolders ``seizure_ecog``, ``sleep_apnoea``, ``cardiovascular`` and ``classics`` instead.
"""

from tetoolkit.datasets.download import UnavailableError
from tetoolkit.datasets.recordings import (
    SEIZURE_LAYOUT,
    SUBJECTS,
    cardiovascular,
    gas_furnace,
    groundwater,
    hair_dryer,
    seizure,
    sleep_apnoea,
)

__all__ = [
    "SEIZURE_LAYOUT",
    "SUBJECTS",
    "UnavailableError",
    "cardiovascular",
    "gas_furnace",
    "groundwater",
    "hair_dryer",
    "seizure",
    "sleep_apnoea",
]
