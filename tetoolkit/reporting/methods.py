"""A report's methods section, from the settings that a network records."""

from typing import Any

import numpy as np
import xarray as xr

from tetoolkit._runtime.version import __version__
from tetoolkit.controls.verdicts import MARGIN
from tetoolkit.data.messages import counted, duration
from tetoolkit.estimators import Binning, Discrete, Estimator, Knn, Linear
from tetoolkit.network.fitted import FittedNetwork
from tetoolkit.network.graphs import pair_values
from tetoolkit.plot.captions import lag_text

#: Each source, by the words that cite it in the text.
_REFERENCES = {
    "Barnett and Seth 2015": "Barnett L, Seth AK (2015). Granger causality for state-space models. "
    "Physical Review E 91, 040101.",
    "Barnett et al. 2009": "Barnett L, Barrett AB, Seth AK (2009). Granger causality and transfer "
    "entropy are equivalent for Gaussian variables. Physical Review Letters 103, 238701.",
    "Benjamini and Hochberg 1995": "Benjamini Y, Hochberg Y (1995). Controlling the false "
    "discovery rate. Journal of the Royal Statistical Society B 57, 289-300.",
    "Faes et al. 2011": "Faes L, Nollo G, Porta A (2011). Information-based detection of nonlinear "
    "Granger causality in multivariate processes via a nonuniform embedding technique. Physical "
    "Review E 83, 051112.",
    "Frenzel and Pompe 2007": "Frenzel S, Pompe B (2007). Partial mutual information for coupling "
    "analysis of multivariate time series. Physical Review Letters 99, 204101.",
    "Geweke 1984": "Geweke J (1984). Measures of conditional linear dependence and feedback "
    "between time series. Journal of the American Statistical Association 79, 907-915.",
    "Haufe et al. 2013": "Haufe S, Nikulin VV, Müller KR, Nolte G (2013). A critical assessment of "
    "connectivity measures for EEG data: a simulation study. NeuroImage 64, 120-133.",
    "Kraskov et al. 2004": "Kraskov A, Stögbauer H, Grassberger P (2004). Estimating mutual "
    "information. Physical Review E 69, 066138.",
    "McCarthy 1969": "McCarthy PJ (1969). Pseudo-replication: half samples. Review of the "
    "International Statistical Institute 37, 239-264.",
    "Meinshausen and Bühlmann 2010": "Meinshausen N, Bühlmann P (2010). Stability selection. "
    "Journal of the Royal Statistical Society B 72, 417-473.",
    "Schreiber 2000": "Schreiber T (2000). Measuring information transfer. Physical Review Letters "
    "85, 461-464.",
    "Whittle 1953": "Whittle P (1953). The analysis of multiple stationary time series. Journal of "
    "the Royal Statistical Society B 15, 125-139.",
    "Zhang 2018": "Zhang J (2018). Low-dimensional approximation searching strategy for transfer "
    "entropy from non-uniform embedding. PLoS ONE 13, e0194382.",
}
_SURROGATES = {
    "permutation": "random permutations of the rows",
    "shift": "circular shifts in time",
    "block": "permutations of blocks of rows",
    "trials": "permutations of the trials",
}
_RESULTS = {
    "intervals": "The 95% intervals rest on 15 balanced splits of 16 consecutive blocks of rows "
    "into halves (McCarthy 1969), with the selected terms held fixed.",
    "stability": "A link's stability is the share of these 30 halves in which the repeated search "
    "found it (Meinshausen and Bühlmann 2010).",
    "effects": "Effects and signs come from impulse responses of a linear model of the links, with "
    "the source held after one unit, and with bands simulated from block sandwich errors.",
    "response": "Response curves come from an additive spline regression of the target "
    "on its selected terms, with errors that allow for changing variance and autocorrelation.",
    "spectrum": "Spectra are half the conditional spectral Granger causality (Geweke 1984), from "
    "one autoregressive model of the target and its sources (Barnett and Seth 2015), whose order "
    "was chosen by AIC.",
    "drivers": "Channels were ranked by their mean pairwise linear TE to all others (Barnett et "
    "al. 2009).",
}
_OPTIONS = (
    *("max_lag", "selector", "estimator", "alpha", "n_surrogates", "surrogates", "correction"),
    *("sources", "targets", "lags", "same_time", "controls", "inputs", "seed"),
)


def describe(fitted: FittedNetwork, results: dict[str, xr.Dataset]) -> tuple[list[str], list[str]]:
    """The paragraphs on the network and on the further ``results``, and the works they cite."""
    network = fitted.network
    search = [*_scope(fitted), _search(network.attrs), _estimator(fitted.estimator)]
    made = {*results, *results.get("intervals", {})}
    further = [text for name, text in _RESULTS.items() if name in made]
    if "intervals" in made and getattr(fitted.estimator, "margins", "") == "normal":
        further[0] += " Upper limits rose by any gain of the estimate without normal scores."
    if further and network.attrs["tetoolkit_version"] != __version__:
        further.append(f"These steps used tetoolkit {__version__}.")
    parts = search, _controls(network), further
    paragraphs = [" ".join(sentences) for sentences in parts if sentences]
    return paragraphs, [work for key, work in _REFERENCES.items() if key in " ".join(paragraphs)]


def controls_that_acted(network: xr.Dataset) -> str:
    """One sentence on what the controls did."""
    if not network.attrs.get("controls"):
        return "No controls ran, so shared trends, rhythms and mixed channels can pass for links."
    if acted := network.attrs.get("controlled_for"):
        return f"The controls found and allowed for: {acted}."
    return "The controls found nothing to remove, and rejected no link."


def settings(network: xr.Dataset) -> str:
    """The options of `infer_network`, as the network records them."""
    values = {name: np.asarray(value).tolist() for name, value in network.attrs.items()}
    for name in values.keys() & {"same_time", "controls"}:
        values[name] = values[name] if isinstance(values[name], str) else bool(values[name])
    return ", ".join(f"{name}={values[name]!r}" for name in _OPTIONS if name in values)


def _scope(fitted: FittedNetwork) -> list[str]:
    """The data, and what was searched in it."""
    network, recording = fitted.network, fitted.recording
    attrs, rate = network.attrs, recording.sampling_rate
    lags = np.atleast_1d(attrs.get("lags", network["lag"].values))
    span = f" (up to {duration(lags.max() / rate)})" if rate else ""
    n_pairs = int((~np.isnan(pair_values(network, "p_value"))).sum())
    sentences = [
        f"Transfer entropy (TE; Schreiber 2000) was estimated with tetoolkit "
        f"{attrs['tetoolkit_version']} (seed {attrs['seed']}) from {recording.summary}.",
        f"The search covered {counted(n_pairs, 'ordered pair')} of channels at lags of "
        f"{lag_text(lags)} samples{span}, on at least {attrs['n_rows']:,} rows.",
    ]
    optional = {
        f"The data was prepared by: {attrs.get('preprocessing')}.": "preprocessing" in attrs,
        f"The trials had {attrs.get('removed_from_trials')}, which was subtracted.": (
            "removed_from_trials" in attrs
        ),
        "Trials were pooled, and no lag reached from one into another.": recording.trials,
        "Nothing was interpolated: each test left out the rows in which it lacked a value.": (
            np.isnan(recording.values).any()
        ),
        f"Only a chosen {fitted.where.mean():.0%} of the time points served as targets.": (
            not fitted.where.all()
        ),
        "Other pairs were ruled out beforehand, but still conditioned on.": "allowed" in network,
        "Other channels' values at lag 0 could be conditioned on.": attrs.get("same_time"),
    }
    return sentences + [sentence for sentence, applies in optional.items() if applies]


def _search(attrs: dict[Any, Any]) -> str:
    selector, alpha = attrs["selector"], f"{attrs['alpha']:g}"
    if selector.lower().partition("(")[0] == "calibrated":
        return _calibrated(attrs)
    is_baseline = selector in ("uniform", "pairwise")
    kind = _SURROGATES[attrs.get("surrogates", "shift" if is_baseline else "permutation")]
    test = (
        f"against up to {attrs['n_surrogates']:,} surrogates ({kind}) at α = {alpha}, with no "
        "correction for multiple tests"
    )
    if is_baseline:
        given = "the target's own past" if selector == "pairwise" else "the past of all others"
        return f"All lags of a source were tested together, given {given}, {test}."
    return (
        "For each target, lagged terms were selected one at a time (Faes et al. 2011) by the "
        f"criterion {selector!r} (Zhang 2018), until the best one's conditional mutual information "
        f"failed a test {test}. A link's TE is the information that its source's selected lags "
        "hold about the target, given the other selected terms."
    )


def _calibrated(attrs: dict[Any, Any]) -> str:
    tests = "linear regression tests"
    if attrs["estimator"] != "linear":
        tests = (
            "regression tests for linear, curved, multiplicative and variance effects, and by a "
            "model-free test against surrogates"
        )
    alpha = f"{attrs['alpha']:g}"
    scope = "lags, tests, pairs and windows" if "window" in attrs else "lags, tests and pairs"
    correction = {
        "fwer": f"all {scope}, to bound the chance of any false link at {alpha} (Bonferroni)",
        "fdr": f"all {scope}, to bound the expected share of false links at {alpha} (Benjamini "
        "and Hochberg 1995)",
        "none": f"the lags and tests of each pair, but not for the number of pairs, at α = {alpha}",
    }[attrs.get("correction", "fwer")]
    return (
        "For each target, lagged terms were selected stepwise (Faes et al. 2011), and each source "
        f"was tested given the target's past and its other sources, by {tests}. P-values were "
        f"corrected for {correction}. A link's TE is the information that its source's selected "
        "lags hold about the target, given the other selected terms (Zhang 2018)."
    )


def _estimator(estimator: Estimator) -> str:
    match estimator:
        case Knn(k=k, theiler=theiler, margins=margins):
            values = "normal scores" if margins == "normal" else "standardised values"
            window = f" and a Theiler window of {counted(theiler, 'sample')}" * bool(theiler)
            how = (
                f"from the k = {k} nearest neighbours (Kraskov et al. 2004; Frenzel and Pompe "
                f"2007), with {values}{window}"
            )
        case Linear():
            how = "from a Gaussian model, as half the Granger causality (Barnett et al. 2009)"
        case Binning(bins=bins):
            how = f"by counting states, with {bins} bins for each channel"
        case Discrete():
            how = "by counting the states of the symbols"
        case _:
            how = f"by the estimator {estimator}"
    return f"TE was estimated {how}, and is given in nats."


def _controls(network: xr.Dataset) -> list[str]:
    if not network.attrs.get("controls"):
        return []
    if isinstance(chosen := network.attrs["controls"], str):
        return [f"The controls were limited to: {chosen}.", controls_that_acted(network)]
    return [
        "The controls sought trends, seasons, spectral lines, steps and trial effects that "
        "channels shared, and regressed out any that they found.",
        "Where channels were dependent at lag 0, or a weak link opposed a strong one, spectral "
        "models with and without mixing, common signals, sensor noise and filters were fitted "
        "(Whittle 1953). A linear link was removed if the model with those flaws lacked it and "
        f"was better by {MARGIN:g} nats.",
        controls_that_acted(network),
    ]
