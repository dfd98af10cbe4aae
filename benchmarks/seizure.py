"""The seizure analysis of Zhang (2018): 16 segments of 76 contacts, by three selectors.

Each network is stored when it is finished, so the same command resumes. The tables are those of
docs/validation/seizure.md.
"""

import argparse
import time
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pooch
import xarray as xr
from scipy import stats

import tetoolkit as te
from benchmarks.harness import print_table

SELECTORS = ("cmi", "la1", "calibrated")
PHASES = ("pre", "ictal")
SEIZURES = list(range(1, 9))
DRIVER, RELAY = 73, 50
RESECTED = [1, 2, 3, 4, 9, 10, 11, 17]
GRID = range(1, 65)
KEPT = ["te", "significant", "p_value", "selected"]
OF_CONTROLS = ["explained_by", "simultaneous"]


def network(store: Path, selector: str, phase: str, number: int) -> xr.Dataset:
    """One segment's network with the CPU time it took, from the store if it is there."""
    path = store / f"{selector}_{phase}_{number}.nc"
    if not path.exists():
        data = te.resample(te.datasets.seizure(number, phase), 100)
        estimator = te.Knn(margins="normal" if selector == "calibrated" else "raw")  # as published
        options = {"selector": selector, "estimator": estimator, "workers": 1, "progress": False}
        with warnings.catch_warnings(action="ignore", category=te.DataWarning):  # lag 8 is given
            te.infer_network(data[:3], max_lag=2, **options)  # compiles the kernels
            start = time.process_time()
            result = te.infer_network(data, max_lag=8, **options)
        kept = result[KEPT].assign(cpu_seconds=time.process_time() - start)
        te.save(kept.merge(result[[name for name in OF_CONTROLS if name in result]]), path)
    return xr.load_dataset(path)


def study(store: Path, selector: str, numbers: list[int]) -> xr.Dataset:
    """A selector's networks and their measures for each contact, over (phase, seizure)."""
    networks = [[network(store, selector, phase, n) for n in numbers] for phase in PHASES]
    measured = [[each.merge(te.centrality(each)) for each in row] for row in networks]
    stacked = xr.combine_nested(measured, ["phase", "seizure"], data_vars="all")
    return stacked.assign_coords(phase=list(PHASES), seizure=numbers)


def change(result: xr.Dataset, measure: str) -> xr.Dataset:
    """The paired test of ictal against pre-ictal networks."""
    before, during = (result.sel(phase=phase) for phase in PHASES)
    return te.compare_networks(before, during, paired=True, measure=measure)


def rank(values: xr.DataArray, contact: int) -> int:
    """A contact's place among all, 1 for the largest value."""
    return 1 + int((values > values.sel(channel=contact)).sum())


def leaders(values: xr.DataArray, count: int = 3) -> str:
    """The contacts with the largest values."""
    return ", ".join(map(str, values.to_series().nlargest(count).index))


def neighbours() -> xr.DataArray:
    """Whether two contacts lie side by side, on the grid or on a strip."""
    places = {
        contact: (x, y + (contact > 70))  # the two strips do not touch
        for y, row in enumerate(te.datasets.SEIZURE_LAYOUT)
        for x, contact in enumerate(row)
        if contact
    }
    xy = np.array(list(places.values()))
    steps = np.abs(xy[:, None] - xy).sum(axis=2)
    return xr.DataArray(steps == 1, {"source": list(places), "target": list(places)})


def driver_claim(result: xr.Dataset) -> Iterator[tuple[str, object]]:
    """Contact 73 drives before the onset."""
    before = result.sel(phase="pre")
    strength = before["out_strength"].mean("seizure")
    places = [rank(each, DRIVER) for each in before["out_strength"]]
    yield "Rank of 73 in mean out-strength, of 76", rank(strength, DRIVER)
    yield (
        "Its out-strength over the median contact's",
        f"{strength.loc[DRIVER] / strength.median():.1f}"
        if strength.median()
        else "The median is 0",
    )
    yield "Its rank in each seizure", ", ".join(map(str, places))
    yield "Its rank in mean out-degree", rank(before["out_degree"].mean("seizure"), DRIVER)
    yield "Largest mean out-strength", leaders(strength)


def resection_claim(result: xr.Dataset) -> Iterator[tuple[str, object]]:
    """Contacts 1-4, 9-11 and 17 stand out during the seizure."""
    rest = [contact for contact in GRID if contact not in RESECTED]
    for measure in ("out_strength", "in_strength"):
        corner, others = (result[measure].sel(channel=c).mean("channel") for c in (RESECTED, rest))
        ratios = corner.mean("seizure") / others.mean("seizure")
        excess = (corner - others).sel(phase="ictal")
        p_value = stats.wilcoxon(excess.values).pvalue
        name = measure.replace("_", "-").capitalize()
        yield (
            f"{name} over the rest of the grid's: pre, ictal",
            "{:.2f}, {:.2f}".format(*ratios.values),
        )
        yield (
            f"Seizures with the higher ictal {name.lower()} there (Wilcoxon p)",
            f"{int((excess > 0).sum())} of {excess.size} ({p_value:.3f})",
        )
    during = result["out_strength"].sel(phase="ictal").mean("seizure")
    yield "Their ranks in ictal out-strength", ", ".join(str(rank(during, c)) for c in RESECTED)
    yield "Largest ictal out-strength", leaders(during, 8)


def betweenness_claim(result: xr.Dataset) -> Iterator[tuple[str, object]]:
    """Contact 50 changes most in betweenness."""
    mean = result["betweenness"].mean("seizure")
    shift = abs(mean.sel(phase="ictal") - mean.sel(phase="pre"))
    yield "Betweenness of 50: pre, ictal", "{:.3f}, {:.3f}".format(*mean.sel(channel=RELAY).values)
    yield "Its rank in size of change, of 76", rank(shift, RELAY)
    yield "Largest changes", leaders(shift)


def method_claims(result: xr.Dataset) -> Iterator[tuple[str, object]]:
    """The classic method gives more links, more of them between neighbours, and is slower."""
    links = result["significant"].sum(["source", "target"])
    near = (result["significant"] & neighbours()).sum(["source", "target"])
    yield "Links in a segment: pre, ictal", "{:.0f}, {:.0f}".format(*links.mean("seizure").values)
    yield "Fewest and most", f"{links.min():d}, {links.max():d}"
    yield "Links between neighbours in a segment", f"{near.mean():.0f}"
    yield (
        f"Their share (by chance {neighbours().sum() / (76 * 75):.1%})",
        f"{near.sum() / links.sum():.1%}",
    )
    if "explained_by" in result:
        for title, pairs in (
            ("Pairs that a flaw explains", result["explained_by"] != ""),
            ("Ordered pairs within one sample", result["simultaneous"]),
        ):
            counts, share = (
                pairs.sum(["source", "target"]),
                (pairs & neighbours()).sum() / pairs.sum(),
            )
            yield f"{title}: pre, ictal", "{:.0f}, {:.0f}".format(*counts.mean("seizure").values)
            yield f"{title}: between neighbours", f"{share:.1%}"
    yield "CPU seconds for a segment", f"{result['cpu_seconds'].mean():.0f}"


def differences(result: xr.Dataset) -> Iterator[tuple[str, object]]:
    """What differs between the phases, corrected for all links or contacts."""
    if result.sizes["seizure"] < 6:  # fewer pairs cannot be significant
        return
    yield "Links whose TE changes", str(int(change(result, "te")["significant"].sum()))
    for measure in ("out_strength", "in_strength", "betweenness"):
        tested = change(result, measure)
        found = tested["difference"][tested["significant"]].to_series()
        listed = [
            f"{word}: {', '.join(map(str, found.index[side]))}"
            for word, side in (("up", found > 0), ("down", found < 0))
            if side.any()
        ]
        yield f"Contacts whose {measure.replace('_', '-')} changes", "; ".join(listed) or "none"
    relay = tested.sel(channel=RELAY)
    p_values = f"{relay['p_uncorrected']:.2f}, {relay['p_value']:.2f}"
    yield "p of the betweenness of 50: alone, corrected", p_values


def figures(results: xr.Dataset) -> dict[str, object]:
    """The paper's Figures 14 and 15, and the measures on the grid."""
    mean = results.mean("seizure")
    counts = results["significant"].sum("seizure")
    layout = te.datasets.SEIZURE_LAYOUT
    betweenness = mean["betweenness"].diff("phase").squeeze("phase")
    return {
        "matrices": te.plot.heatmap(
            mean["te"],
            label="mean TE (nats)",
            limits=(0, float(mean["te"].quantile(0.998))),
            size=290,
        ),
        "difference": te.plot.heatmap(
            counts.diff("phase").squeeze("phase"), label="links, ictal − pre", size=290
        ),
        "strength": te.plot.channel_grid(
            mean["out_strength"], layout, highlight=[*RESECTED, DRIVER], label="out-strength (nats)"
        ),
        "betweenness": te.plot.channel_grid(
            betweenness, layout, highlight=[RELAY], label="betweenness, ictal − pre"
        ),
    }


def main() -> None:
    """Infer what is not yet stored, print the tables, and save the figures."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--selectors", nargs="+", default=SELECTORS)
    default_store = pooch.os_cache("tetoolkit") / f"seizure-{te.__version__}"
    parser.add_argument("--store", type=Path, default=default_store, help="for networks and plots")
    parser.add_argument("--images", type=Path, help="a folder for PNG figures (needs Chromium)")
    parser.add_argument("--seizures", nargs="+", type=int, default=SEIZURES)
    arguments = parser.parse_args()
    arguments.store.mkdir(parents=True, exist_ok=True)

    results = {
        selector: study(arguments.store, selector, arguments.seizures)
        for selector in arguments.selectors
    }
    for claim in (driver_claim, resection_claim, betweenness_claim, method_claims, differences):
        table = pd.DataFrame({name: dict(claim(each)) for name, each in results.items()})
        print_table(str(claim.__doc__), ["", *table], table.itertuples())

    plots, default = {}, results.pop("calibrated", None)
    if results:
        plots = figures(xr.concat(results.values(), pd.Index(results, name="selector")))
    if default is not None:
        plots["default"] = figures(default.drop_vars(OF_CONTROLS))["strength"]
    for name, plot in plots.items():
        print(te.plot.save(plot, arguments.store / f"{name}.html", overwrite=True))
    if arguments.images:
        from tests.browser import open_page, screenshot

        with open_page() as page:
            for name, plot in plots.items():
                screenshot(page, plot, arguments.images / f"seizure_{name}.png")


if __name__ == "__main__":
    main()
