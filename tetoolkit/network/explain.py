"""One pair's result after each step of the method, and the step that decided."""

import math
from collections.abc import Hashable, Iterator
from dataclasses import replace
from html import escape
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from tetoolkit._runtime.errors import InputError
from tetoolkit.controls.choice import AFTER
from tetoolkit.controls.network import ControlledPlan
from tetoolkit.data.messages import lag_text
from tetoolkit.network.fitted import FittedNetwork, has_former_default
from tetoolkit.selectors.base import Selection, Task
from tetoolkit.selectors.plan import Plan

ALONE, OTHERS, TIME = "alone", "given the other channels", "without the functions of time"
ROBUST, RIVALS = "by the robust test", "beside its rivals"
FLAWS, CORRECTED = "against the model of flaws", "corrected"

_WHY_NOT = {
    ALONE: "the past of {source} does not clearly help to predict {target}, even alone",
    OTHERS: "{source} helps to predict {target} alone, but the other channels tell the same",
    TIME: "{source} helps to predict {target} only until the {flaw} is taken out",
    ROBUST: "{source} passes the usual test, but not one that allows for uneven noise, a few "
    "large values and slow drifts",
    RIVALS: "{source} helps to predict {target}, but by so little that it may only make up for "
    "what the model misses of the other sources",
    FLAWS: "{source} helps to predict {target}, but a model with {flaw} and without this link "
    "fits the data clearly better{gain}",
    CORRECTED: "{source} would pass if it were the only pair, but among {n_pairs} pairs chance "
    "gives such a result too often",
}


class Row(NamedTuple):
    """The pair after one step."""

    step: str
    te: float
    lags: tuple[int, ...]
    p_value: float


class Explanation(xr.Dataset):
    """A Dataset over ``step`` that prints and displays as a table, with its sentence."""

    __slots__ = ()

    def __repr__(self) -> str:
        if not self._is_whole():
            return super().__repr__()
        return f"{self._table().to_string()}\n\n{self.attrs['sentence']}"

    def _repr_html_(self) -> str:
        if not self._is_whole():
            return super()._repr_html_()
        return f"{self._table().to_html(border=0)}<p>{escape(self.attrs['sentence'])}</p>"

    def _is_whole(self) -> bool:
        return {"te", "lags", "p_value", "decided"} <= set(self) and "step" in self.dims

    def _table(self) -> Any:
        table = self.to_dataframe().rename_axis(None)
        shown = {"TE (nats)": table["te"].map("{:.3f}".format), "lags": table["lags"]}
        shown["p"] = table["p_value"].map("{:.2g}".format)
        shown[""] = table["decided"].map({True: "← decided", False: ""})
        return table[[]].assign(**shown)


def explain(data: Any, network: xr.Dataset, *, source: Hashable, target: Hashable) -> Explanation:
    """Show why a pair is a link, or why it is none.

    The network's own search is run for this target: with the source alone, with all channels, and
    with the functions of time regressed out. The later steps are read from the last of those runs.

    Parameters
    ----------
    data : DataArray, Dataset, DataFrame or array
        The recording that the network was inferred from.
    network : xarray.Dataset
        From `infer_network`.
    source, target : channel names

    Returns
    -------
    xarray.Dataset
        Over ``step``: ``te`` (nats; for the default, the gain of its regression), ``lags``,
        ``p_value``, which only the last step corrects for all pairs, and ``decided``. The attribute
        ``sentence`` says it in words. ``te.plot.explanation`` draws it.

    Examples
    --------
    >>> import tetoolkit as te
    >>> sim = te.simulate("chain", seed=0)
    >>> steps = te.explain(sim, te.infer_network(sim), source="x1", target="x3")
    >>> steps.attrs["decided_by"]
    'given the other channels'
    """
    fitted = FittedNetwork.of(data, network)
    i, j = fitted.recording.index(source), fitted.recording.index(target)
    source, target = (fitted.recording.channels[each] for each in (i, j))
    pair = network.sel(source=source, target=target)
    if fitted.selector is None or has_former_default(network):
        raise InputError(
            "This network's search cannot be repeated: its selector is your own, or that of an "
            "earlier release. Infer it again with a built-in selector."
        )
    plan = fitted.plan()
    if not plan.may_link[i, j]:
        raise InputError(
            f"{source!r} → {target!r} was not tested. A pair needs two channels that vary and are "
            "no copies, and that sources=, targets=, inputs= and allowed= have not ruled out."
        )
    rows = list(_searches(plan, i, j))
    flaw = str(pair["explained_by"].values) if "explained_by" in pair else ""
    if isinstance(plan, ControlledPlan):
        rows.append(rows[-1]._replace(step=FLAWS))
    rows.append(rows[-1]._replace(step=CORRECTED, p_value=float(pair["p_value"])))

    alpha, n_pairs = plan.testing.alpha, int(plan.may_link.sum())
    is_corrected = network.attrs.get("correction", "none") != "none"
    level = alpha / n_pairs if is_corrected else alpha
    if pair["significant"]:
        decided = CORRECTED
    elif pair.get("contested"):
        decided = RIVALS
    elif flaw:
        decided = FLAWS if flaw in AFTER else TIME
    else:
        decided = _first_lasting_failure(rows, alpha, level)
    if not flaw and isinstance(plan, ControlledPlan):
        flaw = plan.adjustment.shared_by(i, j)
    gain = float(pair.get("flaw_gain", math.nan))
    why = _WHY_NOT[decided].format(
        source=source,
        target=target,
        flaw=flaw or "function of time",
        n_pairs=n_pairs,
        gain=f", by {gain:.0f} nats" if gain >= 1 else "",
    )
    attrs = {"source": str(source), "target": str(target), "alpha": alpha, "level": level}
    attrs |= {"decided_by": decided, "sentence": _sentence(pair, why, rows[-1])}
    steps, te, lags, p_value = zip(*rows, strict=True)
    variables = {
        "te": ("step", np.array(te), {"units": "nats"}),
        "lags": ("step", [lag_text(each) for each in lags]),
        "p_value": ("step", np.array(p_value)),
        "decided": ("step", np.array(steps) == decided),
    }
    return Explanation(variables, {"step": list(steps)}, fitted.dataset({}).attrs | attrs)


def _searches(plan: Plan, source: int, target: int) -> Iterator[Row]:
    """The steps that the searches themselves record."""
    given = plan
    if isinstance(plan, ControlledPlan) and plan.adjustment:
        given = plan.with_series(plan.given)
    task, channel = given.task(target), plan.rows.channel
    own = task.context_terms[channel[task.context_terms] == target]
    of_source = task.source_terms[channel[task.source_terms] == source]
    alone = replace(task, source_terms=of_source, context_terms=own)
    yield _searched(ALONE, plan, alone, source)[0]
    row, selection = _searched(OTHERS, plan, task, source)
    yield row
    if given is not plan:
        row, selection = _searched(TIME, plan, plan.task(target), source)
    if isinstance(plan, ControlledPlan):
        yield row._replace(step=TIME)
    if test := selection.tests.get(source):
        yield row._replace(step=ROBUST, p_value=_p_value(test.robust_log_p))
        beside = [contest.p_value for contest in selection.contests if contest.source == source]
        yield row._replace(step=RIVALS, p_value=max([_p_value(test.log_p), *beside]))


def _searched(step: str, plan: Plan, task: Task, source: int) -> tuple[Row, Selection]:
    selection = plan.select(task)
    if test := selection.tests.get(source):
        return Row(step, test.nats, test.lags, _p_value(test.plain_log_p)), selection
    terms = sorted(
        t for t in {*selection.terms} & {*task.source_terms} if task.rows.channel[t] == source
    )
    rest = [term for term in selection.terms if term not in terms]
    te = plan.selector.transfer(task, terms, rest) if terms else 0.0
    lags = tuple(task.rows.lag[terms].tolist())
    return Row(step, te, lags, float(selection.p_value[source])), selection


def _p_value(log_p: float) -> float:
    return math.exp(min(max(log_p, -700), 0))


def _first_lasting_failure(rows: list[Row], alpha: float, level: float) -> str:
    """The step after the last one that would make a link, or else that would pass alone."""
    for bound in (level, alpha):
        if passed := [n for n, row in enumerate(rows[:-1]) if row.p_value <= bound]:
            return rows[passed[-1] + 1].step
    return ALONE


def _sentence(pair: xr.Dataset, why_not: str, last: Row) -> str:
    source, target = pair["source"].item(), pair["target"].item()
    doubt = str(pair["doubt"].values) if "doubt" in pair else ""
    if pair["significant"]:
        lags = f"lag{'s' * (len(last.lags) > 1)} {lag_text(last.lags)}"
        text = (
            f"{source} → {target} is a link: the past of {source} at {lags} helps to predict "
            f"{target} beyond all else, and it passes every step (p = {last.p_value:.2g})."
        )
        if abs((te := float(pair["te"])) - last.te) > 0.2 * last.te:
            text += f" The steps show the regression's TE; the network's estimator gives {te:.3f}."
    elif pair.get("contested"):
        text = (
            f"{source} → {target} is contested: another channel tells nearly the same about "
            f"{target}, and the data cannot show which of them drives it."
        )
    else:
        text = f"{source} → {target} is no link: {why_not}."
    if "simultaneous" in pair and pair["simultaneous"] and not pair["significant"]:
        text += " The two do move together within one sample."
    return f"{text} Doubt: {doubt}." if doubt else text
