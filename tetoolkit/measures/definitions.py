"""From each measure's arguments to its `Estimand`, and the settings that its result records."""

from collections.abc import Hashable
from typing import Any

from tetoolkit._runtime.errors import InputError
from tetoolkit.data import Recording, as_lags, as_list, as_recording, as_variables
from tetoolkit.measures.estimand import Estimand, Lags, PreparedRecording, terms
from tetoolkit.measures.history import history

Definition = tuple[Estimand, dict[str, Any]]

_SEPARATOR = ", "
_MOST_NAMES = 64


def variables(x: Any, y: Any, given: Any, *options: Any) -> Definition:
    """I(x; y | given) of bare arrays. ``options`` go to `PreparedRecording.of`."""
    recording, *groups = as_variables(x, y, given)
    channels = range(len(recording.channels))
    x, y, given = (terms(channels[group], [0]) for group in groups)
    settings = {"measure": "conditional mutual information" if given else "mutual information"}
    return PreparedRecording.of(recording, *options).estimand(x, y, given), settings


def transfer(
    data: Any,
    source: Any,
    target: Any,
    source_lags: Lags,
    target_lags: Lags | str,
    given: Any,
    given_lags: Lags | None,
    *options: Any,
) -> Definition:
    """Transfer entropy."""
    source_lags = as_lags("source_lags", source_lags)
    recording, names = _read(data, source=source, target=target, given=given)
    listed = [str(name) for group in names for name in group]
    if repeated := [name for name in listed if listed.count(name) > 1]:
        raise InputError(
            f"Channel {repeated[0]!r} is named twice among source, target and given. For what a "
            "channel's own past tells, use target_lags or te.active_information_storage."
        )
    prepared = PreparedRecording.of(recording, *options)
    sources, targets, others = ([recording.index(name) for name in group] for group in names)
    x = terms(sources, source_lags)
    if _is(target_lags, "auto"):
        own_lags = history(prepared, targets, x)
    else:  # a result records no lags as ""
        own_lags = [] if _is(target_lags, "") else as_list(target_lags)
        own_lags = as_lags("target_lags", own_lags, may_be_empty=True)
    default = [*source_lags, *own_lags]
    other_lags = as_lags("given_lags", default if given_lags is None else given_lags, 0)
    settings = {
        "measure": "transfer entropy",
        "source": _joined(names[0]),
        "target": _joined(names[1]),
        "source_lags": source_lags,
        "target_lags": own_lags,
        "given": _joined(names[2]) or None,
        "given_lags": other_lags if others else None,
    }
    conditions = terms(targets, own_lags) + terms(others, other_lags)
    return prepared.estimand(x, terms(targets, [0]), conditions), settings


def storage(data: Any, channel: Any, lags: Lags | str, *options: Any) -> Definition:
    """Active information storage."""
    recording, (names,) = _read(data, channel=channel)
    prepared, channels = PreparedRecording.of(recording, *options), recording.indices(None)
    past = history(prepared, channels) if _is(lags, "auto") else as_lags("lags", lags)
    label = names[0] if len(names) == 1 else _joined(names)
    settings = {"measure": "active information storage", "channel": label, "lags": past}
    return prepared.estimand(terms(channels, past), terms(channels, [0]), []), settings


def mutual(data: Any, source: Any, target: Any, lag: Lags, *options: Any) -> Definition:
    """Lagged mutual information."""
    recording, names = _read(data, source=source, target=target)
    sources, targets = map(recording.indices, names)
    lags = as_lags("lag", lag, 1 if {*sources} & {*targets} else 0)
    source, target = (group[0] if len(group) == 1 else _joined(group) for group in names)
    settings = {"measure": "mutual information", "source": source, "target": target, "lag": lags}
    prepared = PreparedRecording.of(recording, *options)
    return prepared.estimand(terms(sources, lags), terms(targets, [0]), []), settings


def _is(value: Any, word: str) -> bool:
    return isinstance(value, str) and value == word


def _joined(names: list[Hashable]) -> str:
    return _SEPARATOR.join(map(str, names))


def _read(data: Any, **roles: Any) -> tuple[Recording, list[list[Hashable]]]:
    """The recording of the named channels, and the names in each role."""
    groups = [as_list(names) for names in roles.values()]
    for role, group in zip(roles, groups, strict=True):
        is_values = any(isinstance(name, float | list) for name in group[1:])
        if is_values or len(group) > _MOST_NAMES or (not group and role != "given"):
            raise InputError(
                f"{role} takes a channel's name, such as 'x1', or a list of up to {_MOST_NAMES} "
                f"names, not these {len(group):,} values. For bare arrays use te.cmi, and for "
                "many channels te.infer_network."
            )
    try:
        return as_recording(data, channels=[name for group in groups for name in group]), groups
    except InputError:
        # A result records a list of names as one text, which may be passed back.
        split = {role: v.split(_SEPARATOR) for role, v in roles.items() if isinstance(v, str)}
        if all(len(names) == 1 for names in split.values()):
            raise
        return _read(data, **roles | split)
