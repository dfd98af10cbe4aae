"""MNE's Raw, Epochs and Evoked as the contents of a recording."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from tetoolkit._runtime.errors import InputError
from tetoolkit.data.messages import listed
from tetoolkit.data.reading import edf
from tetoolkit.data.reading.contents import Contents
from tetoolkit.data.reading.options import Options
from tetoolkit.data.reading.stacking import stack_trials
from tetoolkit.data.recording import channel_indices
from tetoolkit.data.time.stamps import Stamps

_NO_SIGNALS = {"stim", "ref_meg", "syst", "ias", "exci", "chpi", "gof", "dipole"}
# The annotations that MNE, EEGLAB and BrainVision leave where stretches were joined.
_JOIN = re.compile(r"((bad|edge)[ _])?boundary|new segment(/.*)?", re.IGNORECASE)


def from_mne(data: Any, options: Options) -> Contents:
    """The channels that ``options`` name, or else the good ones that hold signals."""
    import mne

    if not isinstance(data, mne.io.BaseRaw | mne.BaseEpochs | mne.Evoked):
        raise InputError(
            f"MNE's {type(data).__name__} holds no signals over time. Pass Raw, Epochs or Evoked."
        )
    notes, names = [], data.ch_names
    picks = channel_indices(names, options.channels)
    if options.channels is None:
        kinds, bads = data.get_channel_types(), data.info["bads"]
        if unused := [i for i in picks if kinds[i] in _NO_SIGNALS or names[i] in bads]:
            shown = listed(names[i] for i in unused)
            notes.append(f"Left out as bad, trigger, reference or system channels: {shown}.")
            picks = [i for i in picks if i not in unused]
    if not picks:
        raise InputError("Every channel is bad or holds no signal. Name some with channels=.")
    with mne.use_log_level("error"):
        if pending := [each["desc"] for each in data.info["projs"] if not each["active"]]:
            data = data.copy().apply_proj()
            notes.append(f"Projectors applied: {listed(pending)}.")
        elif not data.preload:  # reading would drop bad epochs from the user's object
            data = data.copy()
        values = data.get_data(picks=picks)
    attrs = {"sampling_rate": data.info["sfreq"]}
    if set(data.get_channel_types(picks)) <= {"eeg", "mag", "grad", "ecog", "seeg", "dbs"}:
        attrs["known_to_mix"] = 1
    whole = Contents([], [names[i] for i in picks], Stamps(data.times, "s"), attrs=attrs)
    whole = whole.noting(*notes)
    if isinstance(data, mne.io.BaseRaw):
        return _from_raw(data, values, whole, options)
    if isinstance(data, mne.Evoked):
        return replace(whole, entries=values[:, None])
    if isinstance(raw := data._raw, mne.io.BaseRaw):  # preloaded epochs forget their Raw
        slowest = min(edf.stored_rates(raw, [raw.ch_names[data.picks[i]] for i in picks]))
        if slowest < min(data.info["sfreq"], raw.info["sfreq"]):
            raise InputError(
                f"MNE filled in channels that were stored at {slowest:g} Hz from their future. Cut "
                f"the epochs from the fastest channels alone, or after raw.resample({slowest:g})."
            )
    events = {code: name for name, code in data.event_id.items()}
    return replace(
        whole,
        entries=values.swapaxes(0, 1),
        trials=data.selection.tolist(),
        conditions=[events[code] for code in data.events[:, 2]],
        # Events keep the sample numbers of the Raw when epochs are resampled.
        starts=data.events[:, 0] / getattr(data, "_raw_sfreq", data.info["sfreq"]),
    )


def _from_raw(raw: Any, values: np.ndarray, whole: Contents, options: Options) -> Contents:
    """Stretches annotated as bad are missing, and those between joins or pauses are trials."""
    rate, times = raw.info["sfreq"], edf.sample_times(raw)
    cuts = set(np.flatnonzero(np.diff(times) > 1.5 / rate) + 1)
    is_bad = np.zeros(values.shape, dtype=bool)
    for each in raw.annotations:
        # EEGLAB puts a boundary half a sample before the stretch that it starts.
        ends = each["onset"] + np.array([0, each["duration"]]) - 0.4 / rate
        start, stop = times.searchsorted(ends)
        if _JOIN.fullmatch(each["description"].strip()):
            cuts.add(start)
        if each["description"].lower().startswith("bad"):
            named = each.get("ch_names") or whole.channels
            is_bad[[name in named for name in whole.channels], start:stop] = True
    if min(rates := edf.stored_rates(raw, whole.channels)) < rate:
        places, values = edf.at_slowest_rate(raw, values, whole.channels, rates, options)
        is_bad, cuts = np.logical_or.reduceat(is_bad, places, 1), {*places.searchsorted([*cuts])}
        time = Stamps(raw.times[places[0]] + np.arange(len(places)) / min(rates), "s")
        whole = replace(whole, time=time, attrs=whole.attrs | {"sampling_rate": min(rates)})
        if max(rates) > min(rates):
            whole = whole.noting(f"Faster channels were averaged down to {min(rates):g} Hz.")
    values = np.where(is_bad, np.nan, values) if is_bad.any() else values
    stretches = np.split(values[:, None], sorted(cuts - {0, values.shape[1]}), axis=-1)
    if len(stretches) == 1:
        return replace(whole, entries=stretches[0])
    whole = whole.noting("The stretches between the recording's joins and pauses are trials.")
    parts = [replace(whole, entries=stretch, time=None) for stretch in stretches]
    return stack_trials(parts, list(range(len(parts))), Options())
