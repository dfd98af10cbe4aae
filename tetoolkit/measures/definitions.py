"""From each measure's arguments to its `Estimand`, and the settings that its result records."""

from collections.abc import Hashable
from typing import Any

from tetoolkit._runtime.errors import InputError
from tetoolkit.data import as_lags, as_list, as_recording, as_variables
from tetoolkit.measures.estimand import Estimand, Lags, PreparedRecording, terms
from tetoolkit.measures.history import history

Definition = tuple[Estimand, dict[str, Any]]


def variables(x: Any, y: Any, given: Any, *options: Any) -> Definition:
    """I(x; y | given) of bare arrays. ``options`` are the estimator, the units and the seed."""
    recording, *groups = as_variables(x, y, given)
    channels = range(len(recording.channels))
    x, y, given = (terms(channels[group], [0]) for group in groups)
    settings = {"measure": "conditional mutual information" if given else "mutual information"}
    return PreparedRecording.of(recording, *options).estimand(x, y, given), settings


def transfer(
    data: Any,
    source: Hashable,
    target: Hashable,
    source_lags: Lags,
    target_lags: Lags | str,
    given: Any,
    given_lags: Lags | None,
    *options: Any,
) -> Definition:
    """Transfer entropy."""
    source_lags = as_lags("source_lags", source_lags)
    is_automatic = isinstance(target_lags, str) and target_lags == "auto"
    own_lags = [] if is_automatic else as_lags("target_lags", target_lags, may_be_empty=True)
    others = as_list(given)
    names = [str(_label(each)) for each in (source, target, *others)]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(
            f"Channel {repeated[0]!r} is named twice among source, target and given. For what a "
            "channel's own past tells, use target_lags or te.active_information_storage."
        )
    study = PreparedRecording.of(as_recording(data, channels=names), *options)
    own_lags = history(study, 1) if is_automatic else own_lags
    default = [*source_lags, *own_lags]
    other_lags = as_lags("given_lags", default if given_lags is None else given_lags, 0)
    conditions = terms([1], own_lags) + terms(range(2, len(names)), other_lags)
    settings = {
        "measure": "transfer entropy",
        "source": names[0],
        "target": names[1],
        "source_lags": source_lags,
        "target_lags": own_lags,
        "given": names[2:] or None,
        "given_lags": other_lags if others else None,
    }
    return study.estimand(terms([0], source_lags), terms([1], [0]), conditions), settings


def storage(data: Any, channel: Hashable, lags: Lags | str, *options: Any) -> Definition:
    """Active information storage."""
    study = PreparedRecording.of(as_recording(data, channels=[_label(channel)]), *options)
    is_automatic = isinstance(lags, str) and lags == "auto"
    past = history(study, 0) if is_automatic else as_lags("lags", lags)
    settings = {"measure": "active information storage", "channel": _label(channel), "lags": past}
    return study.estimand(terms([0], past), terms([0], [0]), []), settings


def mutual(data: Any, source: Hashable, target: Hashable, lag: Lags, *options: Any) -> Definition:
    """Lagged mutual information."""
    source, target = _label(source), _label(target)
    lags = as_lags("lag", lag, 1 if str(source) == str(target) else 0)
    recording = as_recording(data, channels=[source, target])
    x, y = terms([recording.index(source)], lags), terms([recording.index(target)], [0])
    settings = {"measure": "mutual information", "source": source, "target": target, "lag": lags}
    return PreparedRecording.of(recording, *options).estimand(x, y, []), settings


def _label(channel: Any) -> Hashable:
    """One channel's name."""
    names = as_list(channel)
    if len(names) != 1:
        raise InputError(
            f"A channel is given by one name, such as 'x1', not by {len(names):,} values. For "
            "bare arrays use te.cmi, and for many channels te.infer_network."
        )
    return names[0]
