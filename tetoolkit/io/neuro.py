"""EEG, MEG and NIRS formats, which MNE reads."""

import importlib.util
from pathlib import Path
from typing import Any

from tetoolkit._runtime.errors import InputError
from tetoolkit.data.reading.options import Options

MNE_SUFFIXES = (".edf", ".bdf", ".gdf", ".vhdr", ".set", ".fif", ".cnt", ".mff", ".ds", ".snirf")


def read_mne(path: Path, options: Options) -> Any:
    """The file as MNE's Raw or Epochs."""
    if importlib.util.find_spec("mne") is None:
        raise InputError("This format is read by MNE. Install it: pip install mne.")
    import mne

    if path.name.lower().removesuffix(".gz").endswith(("-epo.fif", "_epo.fif")):
        return mne.read_epochs(path, verbose="error")
    try:
        return mne.io.read_raw(path, verbose="error")
    except TypeError:  # MNE's answer to an EEGLAB file of epochs
        return mne.read_epochs_eeglab(path, verbose="error")
