"""MNE's Raw, Epochs and Evoked as the contents of a recording."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np

from tetoolkit.data.messages import listed
from tetoolkit.data.reading.contents import Contents
from tetoolkit.data.reading.options import Options
from tetoolkit.data.reading.stacking import stack_trials
from tetoolkit.data.time.stamps import Stamps


def from_mne(data: Any) -> Contents:
    """The good data channels of Raw or Epochs. Stretches annotated as bad are missing."""
    from mne import pick_types
    from mne.io import BaseRaw

    triggers = [data.ch_names[i] for i in pick_types(data.info, stim=True, exclude=())]
    unused = [*triggers, *data.info["bads"]]
    picks = [i for i, name in enumerate(data.ch_names) if name not in unused]
    names, attrs = [data.ch_names[i] for i in picks], {"sampling_rate": data.info["sfreq"]}
    whole = Contents([], names, Stamps(data.times, "s"), attrs=attrs)
    if unused:
        whole = whole.noting(f"Left out as triggers or as bad: {listed(unused)}.")
    if not isinstance(data, BaseRaw):
        values = data.get_data(picks=picks)
        if values.ndim == 2:  # an average of epochs
            return replace(whole, entries=values[:, None])
        events = {code: name for name, code in data.event_id.items()}
        conditions = [events[code] for code in data.events[:, 2]]
        trials: list[Hashable] = list(range(len(values)))
        return replace(whole, entries=values.swapaxes(0, 1), trials=trials, conditions=conditions)
    values = data.get_data(picks=picks, reject_by_annotation="NaN", verbose=False)[:, None]
    # Where stretches were cut out or joined, MNE and EEGLAB leave an annotation.
    joins = [a["onset"] for a in data.annotations if "boundary" in a["description"].lower()]
    cuts = {round((onset - data.first_time) * data.info["sfreq"]) for onset in joins}
    stretches = np.split(values, sorted(c for c in cuts if 0 < c < data.n_times), axis=-1)
    if len(stretches) == 1:
        return replace(whole, entries=values)
    whole = whole.noting("The stretches between boundary annotations are trials.")
    parts = [replace(whole, entries=stretch, time=None) for stretch in stretches]
    return stack_trials(parts, list(range(len(parts))), Options())
