"""Step 4, continued: links that change the spread or the shape of the target."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tetoolkit.regression.lags import sums_before
from tetoolkit.selectors.calibrated.model import Model
from tetoolkit.selectors.calibrated.screening import binned_log_p
from tetoolkit.selectors.calibrated.search import Stepwise
from tetoolkit.selectors.calibrated.sources import Verdict, source_verdicts

_RECENT_SUMS = 1, 2, 4, 16, 64  # their lengths


def responses(mean: Model) -> Iterator[tuple[str, float, np.ndarray]]:
    """Functions of the residual, each with its name and its share of a pair's level."""
    yield "variance", 0.05, np.log1p(mean.residual**2 * (mean.sample.n_rows / mean.rss))
    # The residuals of repeated values would only encode the model's terms.
    repeats = mean.design.is_repetitive[mean.design.channel[mean.present]]
    values = mean.response.rows[0].astype(float) if repeats else mean.residual
    ordered = np.sort(values[mean.sample.mask][:: 1 + len(values) // 4096])
    quantile = np.interp(values, ordered, np.linspace(0, 1, len(ordered)))
    for order in (3, 4):
        yield "shape", 0.01, np.cos(order * np.pi * quantile)


def shape_verdicts(
    search: Stepwise, mean: Model, linked: set[int], cutoff: float
) -> Iterator[tuple[int, Verdict]]:
    """Repeat the search and the tests of the sources not yet ``linked``, for all `responses`."""
    design, own = mean.design, mean.design.channel[mean.present]
    if "curve" not in search.shares or mean.is_exhausted or design.n_levels[own] < 3:
        return
    is_open = search.is_open & ~np.isin(design.channel, [*linked, own]) & (design.lag > 0)
    terms, is_forced = np.flatnonzero(is_open), np.isin(np.arange(len(is_open)), mean.terms)
    for name, share, values in responses(mean) if len(terms) else ():
        values = mean.masked(values - values[mean.sample.mask].mean())
        screen = binned_log_p(mean, values, terms) - np.log(search.prior[terms])
        if screen.min() > cutoff + math.log(share) + 2:  # the screen is the rougher test
            continue
        shares = {"lag": share / 3, "curve": 2 * share / 3}
        other = replace(search, shares=shares, is_open=is_open, is_forced=is_forced)
        # Rows that start a trial have no residual, so the sizes of the values stand in for theirs.
        sizes = sums_before(np.log1p(mean.response.rows[0] ** 2), _RECENT_SUMS[:3])
        recent = np.vstack([sums_before(values, _RECENT_SUMS), sizes])
        model = other.run(mean.for_response(values).plus_features(recent), 3)
        for source, verdict in source_verdicts(other, model, cutoff).items():
            yield source, verdict._replace(found_by=name)
