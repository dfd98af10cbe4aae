"""What the course's prose says about its outputs, so that a change in the package cannot belie it.

Each function runs in its notebook's kernel, and takes that notebook's variables by name. A claim
about the lesson's own figure is checked on that figure; a general one on several seeds.
"""

import inspect
import runpy
from pathlib import Path

import numpy as np
from pytest import approx

import tetoolkit as te


def check(notebook, variables):
    studies = runpy.run_path(str(Path(__file__).with_name("study_claims.py")))
    claims = (studies | globals())[notebook.partition("_")[2]]
    claims(*(variables[name] for name in inspect.signature(claims).parameters))


def links(network):
    table = te.link_table(network)
    return set(zip(table["source"], table["target"], strict=True))


def share(claim, n_seeds=5):
    """The share of some seeds for which a claim holds."""
    return np.mean([bool(claim(seed)) for seed in range(1, n_seeds + 1)])


def sweep(system, **options):
    return te.sweep(system, **options, workers=1, progress=False)


def start(panels):
    assert panels[0].controls["coupling"].value == 1
    methods = list(panels[0].controls["selector"].value)
    usual = {"n_samples": 256, "max_lag": 3, "n_realizations": 4}
    fp = sweep("D", coupling=0, selector=methods, **usual)["fp"].to_series()
    assert min(fp["cmi"], fp["la1"]) >= 4 and fp["calibrated"] <= 1
    short = sweep("D", **usual | {"n_samples": 48, "n_realizations": 40})
    rate = short["detection_rate"].where(short["truth"]).to_series().dropna()
    weak = [("x1", "x3"), ("x5", "x4")]
    assert rate[weak].mean() < rate.drop(weak).mean() - 0.15 and rate["x1", "x2"] > 0.75
    noisy = sweep("D", observation_noise=[0, 0.5], selector="cmi", **usual)
    assert noisy["fp"][1] > noisy["fp"][0]
    assert noisy["lag_rate"].sel(observation_noise=0, source="x1", target="x2").idxmax() == 2
    slow = sweep("independent_slow", selector="cmi", **usual | {"n_realizations": 2})
    assert slow["specificity"] < 0.6


def entropy(blind, given_own, given_both, forward, backward, lagged, half, scan, budget):
    assert blind == approx(1, abs=0.01)
    assert forward.item() == approx(given_own - given_both)
    assert backward < 0.001 and lagged > 0.05
    assert f"{half:.2f}" == "0.19"
    assert scan["delay"] == 3 and scan["value"].max().item() == approx(1, abs=0.01)
    moved = [budget(*at)["Y", "transferred"] for at in [(0, 0.7), (1, 0), (1, 0.95)]]
    assert moved[:2] == approx([0, 1], abs=0.01) and moved[2] < 0.3


def estimators(phantom, straight, bent, values, study, skewed, panels):
    assert phantom > 0.05
    assert [straight["linear"].item(), straight["knn"].item()] == approx([0.347] * 2, abs=0.04)
    assert straight["binning"] < 0.31
    assert bent["linear"] < 0.005 and bent["knn"] > 0.3
    assert np.mean(values) == approx(0.009, abs=0.001)
    assert abs(study["bias"][0]) < abs(study["bias"][-1])
    assert study["spread"][0] > study["spread"][-1]
    assert skewed["binning"] < skewed["linear"] < 0.25 and skewed["knn"].item() == approx(
        straight["knn"].item(), abs=0.005
    )

    by_length, by_dimension = (panel.result["bias"].to_pandas() for panel in panels)
    assert by_length["binning"].iloc[0] > 0 > by_length["binning"].iloc[-1]
    assert by_dimension["binning"].max() > 0.1 and by_dimension["binning"].iloc[-1] < 0
    assert by_dimension["knn"].iloc[-1] < -0.05 and by_dimension["linear"].abs().max() < 0.03
    unlinked = te.estimator_accuracy(coupling=0, n_samples=256, n_realizations=8)
    assert unlinked["mean"].idxmax() == "binning"
    assert (unlinked["estimate"] < 0).any("realization").to_series().to_dict() == {
        "linear": False, "binning": False, "knn": True,
    }  # fmt: skip
    folded = te.estimator_accuracy(shape="folded", n_realizations=4)["mean"]
    assert folded.loc["linear"] < 0.02 < 0.1 < folded.loc["knn"]


def significance(null, test, false_alarms, fooled, tiny, found, pair):
    assert null.min() < 0 < null.max()
    assert test["p_value"] == tiny["p_value"] == 1 / 101
    assert 40 < test["value"] / tiny["value"] < 250
    assert false_alarms["permutation"] > 50 and false_alarms["shift"] <= 11
    assert fooled.loc["pairwise"] >= 12 and fooled.loc["calibrated"] <= 4
    assert found["knn"] < 20 < found["linear"]

    def is_found(coupling, n_samples, seed):
        data = pair(coupling, n_samples, seed)
        options = {"source": "x1", "target": "x2", "n_surrogates": 19}
        return te.transfer_entropy_test(data, **options)["significant"]

    assert share(lambda seed: is_found(0.3, 1000, seed)) >= 0.8
    assert share(lambda seed: is_found(0.08, 1000, seed)) <= 0.4


def conditioning(
    fork_table, chain_table, stairs_table, pairwise, conditioned, why, hidden, wrong_lag, collider
):
    for table in (fork_table, chain_table, stairs_table[::-1], collider[::-1]):
        linked, unlinked = table.itertuples()
        assert linked.p <= 0.01 and unlinked.p > 0.05 and abs(unlinked.nats) < 0.02
    assert te.score(pairwise)["fp"] >= 3 and te.score(conditioned)["f1"] == 1
    assert why.attrs["decided_by"] == "given the other channels"
    linear = {"estimator": "linear", "n_realizations": 4, "max_lag": 4}
    by_length = sweep("common_driver", selector="pairwise", n_samples=[64, 1024], **linear)
    assert by_length["fp"][0] < by_length["fp"][1]
    methods = {"selector": ["pairwise", "granger", "calibrated"], "estimator": ["linear", "knn"]}
    xor = sweep("xor", n_samples=1024, max_lag=3, n_surrogates=19, n_realizations=2, **methods)
    recovered = xor["sensitivity"].to_series()
    assert list(recovered[recovered > 0.5].index) == [("calibrated", "knn")]
    for source, target, lag in [("x2", "x3", 1), ("x2", "x4", 3), ("x3", "x4", 2)]:
        link = hidden.sel(source=source, target=target)
        assert link["selected"].sel(lag=lag) and link["p_value"] < 1e-6
    assert (wrong_lag["p"] <= 0.01).all()


def embedding(first, second, runs, empty, flaws, sides, reach, lorenz, panels):
    steps = {name: each.to_dataset().sel(target="x3") for name, each in panels[0].result.items()}
    assert [each["step_source"][1] for each in steps.values()] == ["x1", "x2"]
    assert steps["la1"]["step_lag"][1] == 5 and not steps["cmi"]["significant"].loc["x2"]
    assert first.to_series().idxmax() == ("x2", 1) and second.to_series().idxmax() == ("x4", 5)
    assert first.loc["x2", 2] > 0.15 and second.loc["x2"].max() < 0.08
    weak = runs.sel(source="x2", target="x3")
    assert weak["detection_rate"].loc["cmi"] <= 0.25 and weak["detection_rate"].loc["la1"] >= 0.75
    assert weak["lag_rate"].sel(selector="la1").idxmax() == 5
    assert len(links(empty["cmi"])) > 10 and links(empty["la1"])
    assert len(links(empty["calibrated"])) <= 1
    white, slow = 1 - flaws["specificity"].values
    assert slow[0] > max(0.5, 2 * slow[1]) and [*white, slow[1]] == approx([0.2] * 3, abs=0.09)
    assert sides["linear"][0] == approx(sides["linear"][1]) and sides["linear"][0] < 0.02
    assert sides["knn"][0] == approx(sides["knn"][1], rel=0.2)
    short, long = (reach[lag].sel(source="x4", target="x2") for lag in (4, 8))
    assert short["significant"] and short["te"] < long["te"] and long["selected"].sel(lag=5)
    cmi, la1, _ = lorenz["sensitivity"].values
    assert cmi > 0.5 and la1 < cmi - 0.25


def sweeps(grid, strict, power):
    short, long = grid.sel(n_samples=64), grid.sel(n_samples=512)
    assert short["sensitivity"].idxmin() == "calibrated" and long["f1"].loc["calibrated"] > 0.97
    assert long["f1"].loc["cmi"] < 0.9 and long["specificity"].loc["cmi"] < 0.9
    assert (long["sensitivity"] >= short["sensitivity"]).all()
    assert grid["specificity"].sel(selector="calibrated").min() > 0.98
    assert te.roc_curve(short)["auc"].loc["calibrated"] > 0.85
    loose, usual, tight = (strict.sel(alpha=alpha) for alpha in (0.1, 0.05, 0.01))
    assert loose["specificity"] < usual["specificity"] < min(0.92, tight["specificity"])
    assert loose["sensitivity"] > tight["sensitivity"]
    _, at_200, at_400, at_800 = power["sensitivity"].values
    assert at_200 < 0.9 and at_400 > 0.75 and at_800 > 0.95
    linear = {"estimator": "linear", "n_realizations": 8}
    weak = sweep("B", coupling=[0.2, 0.4], n_samples=[256, 1024], **linear)["sensitivity"]
    assert weak.sel(coupling=0.2, n_samples=1024) == approx(
        weak.sel(coupling=0.4, n_samples=256).item(), abs=0.2
    )
    noisy = sweep("B", coupling=0.4, n_samples=256, observation_noise=[0, 1], **linear)
    losses = -noisy[["sensitivity", "specificity"]].diff("observation_noise")
    assert losses["sensitivity"] > losses["specificity"] + 0.1


def flow(sim, local, overall, on, off, share, parts, scatter, each, windows):
    coupled = sim["coupled"]
    assert local.mean().item() == approx(overall.item()) and on > overall > off
    assert local[~coupled].clip(max=0).sum() < local[coupled].clip(max=0).sum()
    assert parts.sum().item() == approx(share.item())
    assert scatter[0] > scatter[1] > scatter["auto"]
    assert [each.max().item(), each.min().item()] == approx([0.85, -2.32], abs=0.06)
    middles = windows.sel(time=np.arange(100, 1200, 200), method="nearest")
    assert middles["significant"].values.tolist() == [False, True] * 3

    def off_and_on(seed, prior):
        data = te.simulate("switching", coupling=1.5, n_samples=768, seed=seed)
        options = {"n_symbols": 8, "prior": prior, "n_surrogates": 3, "local": True}
        nte = te.normalized_transfer_entropy(data, source="x1", target="x2", **options)
        return nte.groupby(data["coupled"]).mean().values

    for seed in range(3):
        (off, on), (_, shrunk) = off_and_on(seed, "auto"), off_and_on(seed, 10)
        assert off < 0.05 * on and shrunk < on


def heart_and_breath(both_ways, counts, change, strangers, again, sleep):
    there, back = both_ways.loc["breath → heart"], both_ways.loc["heart → breath"]
    assert there["nats"].is_monotonic_decreasing and (there["p"] <= 0.05).all()
    assert (back["nats"] < there["nats"]).all() and (back["p"] > 0.05).all()
    lying, upright = counts.sel(source="pressure", target="rr").values
    assert lying <= 5 and upright >= 9
    assert counts.sel(target="respiration").sum() <= 2
    changed = change["significant"].to_series()
    assert set(changed[changed].index) == {("pressure", "rr"), ("respiration", "rr")}
    for result in (change, again):
        difference = result["difference"].sel(target="rr")
        assert difference.loc["pressure"] > 0 > difference.loc["respiration"]
    assert again["p_value"].loc["respiration", "rr"] < 0.02
    assert 0.01 < again["p_value"].loc["pressure", "rr"] < 0.2
    assert strangers <= 2

    def passes(source, target, history):
        options = {"target_lags": list(range(1, history + 1)), "estimator": "linear"}
        test = te.transfer_entropy_test(
            sleep, source=source, target=target, **options, controls=False
        )
        return bool(test["significant"])

    assert [passes("breath", "heart", history) for history in (1, 8)] == [True, True]
    assert [passes("heart", "breath", history) for history in (1, 8)] == [True, False]


def seizure(links, pre, strength, plain, out_strength, change, corner, with_it, without_it):
    assert links["ictal"].sum() > 2 * links["pre"].sum()
    leaders = [te.centrality(network)["out_strength"].idxmax().item() for network in pre]
    assert max(map(leaders.count, leaders)) <= 4
    assert strength.loc["pre"].max() < strength.loc["ictal"].max() / 3
    rise = (strength.loc["ictal"] - strength.loc["pre"]).to_series()
    assert rise.idxmax() in corner and {2, 3, 9} <= set(rise.nlargest(5).index)
    assert rise[[10, 17]].max() < rise[[2, 3, 9]].min() / 2
    assert sum(network["significant"].sum() for network in plain) > 3 * links["pre"].sum()
    assert 73 in out_strength(plain).to_series().nlargest(4).index
    risen = change["channel"][change["significant"] & (change["difference"] > 0)].values
    assert set(risen) & set(corner) and change["p_value"].idxmin() in corner
    assert without_it > with_it


def your_data(network, record, with_sun, without_sun, filtered, halves):
    for each in (network, *halves.values()):
        assert links(each) == {("pump", "pressure"), ("pressure", "flow")}
    assert {"estimator", "selector", "max_lag", "alpha", "n_rows"} <= set(network.attrs)

    def found(controls=False, **fault):
        return te.infer_network(record(**fault), max_lag=8, estimator="linear", controls=controls)

    assert links(found()) == {("X", "Y")}
    for fault in ({"sensor_noise": 0.5}, {"crosstalk": 0.2}):
        assert ("Y", "X") in links(found(**fault))
        assert found(True, **fault)["explained_by"].loc["Y", "X"] != ""
    for controls in (False, True):
        assert te.link_table(found(controls, clock_error=2))["source"][0] == "Y"
        assert not links(found(controls, keep_every=50))
    assert set(with_sun["source"]) == {"sun"}
    assert without_sun["source"][0] == "ice cream" and without_sun["p_value"][0] < 1e-10
    assert ("Y", "X") in links(filtered)


def pitfalls(by_season, by_mixing, driven, clean, panels):
    for networks in (by_season, by_mixing):
        without, controlled = (te.score(each)["fp"] for each in networks.values())
        assert without >= 3 and controlled == 0
        assert (networks["with controls"]["explained_by"] != "").any()
    assert by_mixing["with controls"]["simultaneous"].any()
    assert te.score(by_mixing["with controls"])["sensitivity"] == 1
    assert not links(driven) and driven["explained_by"].loc["X", "Y"] != ""
    assert links(clean["with controls"]) == links(clean["without controls"])

    def shown(**moves):
        return [each.to_dataset() for each in panels[0].set(**moves).result.values()]

    def false_links(**moves):
        return np.array([te.score(each)["fp"] for each in shown(**moves)])

    assert [te.score(each)["f1"] for each in shown()] == [1, 1, 1]
    assert (false_links(hum=1) >= 3).tolist() == [True, True, False]
    assert "line" in shown()[2]["explained_by"]
    short, long = (false_links(hum=0, mixing=0.3, n_samples=n) for n in (1024, 4096))
    assert (long > short)[:2].all()
    noisy = [shown(mixing=0, observation_noise=1, seed=seed)[2] for seed in range(3)]
    assert {*np.ravel([each["explained_by"] for each in noisy])} - {"", "sensor noise"}
