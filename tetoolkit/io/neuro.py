"""EEG, MEG and NIRS formats, which MNE reads."""

import importlib.util
from pathlib import Path
from typing import Any

from tetoolkit._runtime.errors import InputError
from tetoolkit.data.reading.options import Options

MNE_SUFFIXES = (".edf", ".bdf", ".gdf", ".vhdr", ".set", ".fif", ".cnt", ".mff", ".ds", ".snirf")


def read_mne(path: Path, options: Options) -> Any:
    """The file as MNE's Raw, Epochs or Evoked."""
    if importlib.util.find_spec("mne") is None:
        raise InputError("This format is read by MNE. Install it: pip install mne.")
    import mne

    with mne.use_log_level("error"):
        kind = mne.what(path) if ".fif" in path.name.lower() else "raw"
        if kind == "epochs":
            return mne.read_epochs(path)
        if kind == "evoked":
            averages = mne.read_evokeds(path)
            names = [str(each.comment) for each in averages]
            return options.choose("average", dict(zip(names, averages, strict=True)), names)
        if kind not in ("raw", "unknown"):
            raise InputError(f"This is MNE's {kind} file. Load one of Raw, Epochs or Evoked.")
        try:
            return mne.io.read_raw(path)
        except TypeError:  # MNE's answer to an EEGLAB file of epochs
            return mne.read_epochs_eeglab(path)
