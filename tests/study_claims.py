"""What the prose of the notebooks on studies says about their outputs. See notebook_claims.py."""

from collections import Counter

from pytest import approx

import tetoolkit as te


def links(network):
    found = network["significant"].to_series()
    return {labels[:2] for labels in found[found].index}


def parts_of(result):
    return [*result["unique"].values, result["redundant"].item(), result["synergistic"].item()]


def synergy(copy, xor, conjunction, parts, alone, given, summed, panels):
    assert parts_of(copy) == approx([1, 0, 0, 0], abs=0.01)
    assert parts_of(xor) == approx([0, 0, 0, 1], abs=0.01)
    assert parts_of(conjunction) == approx([0, 0, 0.31, 0.5], abs=0.015)
    net_synergy = (parts["synergistic"] - parts["redundant"]).item()
    assert net_synergy > 0.1 and net_synergy == approx((given - alone).item(), abs=0.02)
    assert [summed["synergistic"].item(), summed["total"].item()] == approx([0.8, 1.1], abs=0.03)

    panel = panels[0]
    assert parts_of(panel.result) == approx([1, 1, 0, 0], abs=0.02)
    assert parts_of(panel.set(overlap=0.99).result) == approx([0, 0, 1, 0], abs=0.1)
    assert parts_of(panel.set(overlap=0, redundancy="imin").result) == approx([0, 0, 1, 1], abs=0.1)
    assert panel.set(rule="xor", noise=0.5).result["alone"].max() < 0.01


def eeg_study(one, change, present, by_region):
    for result in (one, change, present):
        assert links(result) == {("Oz", "Fz")}
        times = result["time"][result["significant"].sel(source="Oz", target="Fz")]
        assert 0.1 <= times.min() <= 0.3 <= times.max() <= 0.5
    assert links(by_region) == {("back", "front")}
    assert by_region["source"].values.tolist() == ["back", "front", "C3", "C4"]


def climate(naive, year, cold, warm, informed, interval, whole_year, why):
    true = {("ocean", "rain"), ("rain", "soil")}
    assert ("sun", "ocean") in links(naive) and "season" in why.attrs["sentence"]
    assert links(year) == links(cold) == links(informed) == true
    assert "season" in year.attrs["controlled_for"]
    assert links(warm) == {("rain", "soil")}
    assert cold["te"].sel(source="ocean", target="rain") > 3 * whole_year
    assert interval["low"] > whole_year


def causation(moved, transfer, sizes, randomised, panels):
    assert moved == approx({0.5: 0.5, 0: 0}) and transfer[0] > 0.1
    seen, blind = sizes.values()
    assert [seen["effect"].item(), blind["effect"].item()] == approx([0.5, 1], abs=0.1)
    assert blind["low"] > 0.8 and blind["high"] - blind["low"] < 1.5 * (seen["high"] - seen["low"])
    assert randomised["effect"].loc["x", "y", 1].item() == approx(0.5, abs=0.1)

    def says_yes(obstacle, amount=1, recorded="xy", channel="x"):
        """Who says that the held channel drives the other, on most of three seeds."""
        other, votes = "y" if channel == "x" else "x", Counter()
        panels[0].set(obstacle=obstacle, amount=amount, recorded=recorded, channel=channel)
        for seed in range(3):
            if seed == 2 and 1 not in votes.values():
                break  # the first two agree, so the third cannot change a majority
            for name, each in panels[0].set(seed=seed).result.items():
                if name == "world":
                    votes["hand"] += bool(each["moved"].loc[other])
                else:
                    votes[name] += bool(each["significant"].loc[channel, other])
        return {name for name, count in votes.items() if count >= 2}

    methods = {"te", "granger", "cross_map"}
    for obstacle in ("hidden driver", "determinism", "slow sampling", "synergy"):
        assert says_yes(obstacle, amount=0) == {"hand", *methods}
    assert says_yes("hidden driver") == methods
    assert says_yes("hidden driver", recorded="xyz") == {"cross_map"}
    assert says_yes("determinism") == {"hand", "granger", "cross_map"}
    assert "te" in says_yes("determinism", amount=0.5)
    assert says_yes("determinism", channel="y") == {"granger"}
    assert says_yes("slow sampling") == says_yes("synergy") == {"hand"}
    assert says_yes("synergy", recorded="xyz") == {"hand", "te"}


def first_lag(network, source, target):
    return network["selected"].sel(source=source, target=target).idxmax("lag").item()


def classics(
    furnace_net, back, step, dryer, textbook, well_net, missed, informed, response, correlation,
    sparse_net, gain, panels,
):  # fmt: skip
    assert links(furnace_net) == {("gas", "co2")} and first_lag(furnace_net, "gas", "co2") == 3
    assert te.link_table(furnace_net)["sign"][0] == -1 and back.attrs["decided_by"] == "alone"
    course = step["cumulative"].values.ravel()
    assert abs(course[:3]).max() < 0.2 and -3.6 < course[-1] < -3 and -3.6 < gain < -3
    assert min(correlation, key=correlation.get) == 5 and correlation[0] < -0.4
    assert first_lag(sparse_net, "gas", "co2") == 1

    heated = panels[0].result
    assert links(heated) == links(panels[0].set(samples=(0, 199)).result)
    assert links(heated) == {("voltage", "air_temp")}
    assert first_lag(heated, "voltage", "air_temp") in (2, 3)
    pulse = te.network_effects(dryer, heated, held=True)["effect"].loc["voltage", "air_temp"]
    assert 4 <= pulse.idxmax() <= 6

    true, impossible = {("rain", "head"), ("evap", "head")}, {("head", "rain"), ("head", "evap")}
    assert links(textbook) >= true | impossible
    assert links(well_net) & (true | impossible) == {("rain", "head")}
    assert all(well_net["doubt"].loc[pair] != "" for pair in impossible)
    assert "season" in missed.attrs["sentence"] and links(informed) == true
    rain, evap = (response["effect"].loc[source, "head"] for source in ("rain", "evap"))
    assert 3.5 < rain.max() < 5 and evap.sum() < 0
    assert (rain.loc[150] / rain.max()).item() == approx(0.5, abs=0.12)
