"""What the prose of the notebooks on studies says about their outputs. See notebook_claims.py."""

from pytest import approx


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


def climate(naive, year, cold, warm, informed, interval, whole_year):
    true = {("ocean", "rain"), ("rain", "soil")}
    assert any("sun" in link for link in links(naive))
    assert links(year) == links(cold) == links(informed) == true
    assert "season" in year.attrs["controlled_for"]
    assert links(warm) == {("rain", "soil")}
    assert cold["te"].sel(source="ocean", target="rain") > 3 * whole_year
    assert interval["low"] > whole_year
