import pytest
import xarray as xr

import tetoolkit as te


@pytest.mark.parametrize("rule", ["xor", "and", "sum", "copy", "both"])
def test_the_shown_code_gives_the_panels_result(rule):
    panel = te.panels.synergy(rule, overlap=0.3, noise=0.2, n_samples=512)
    names = {"te": te}
    exec(panel.call, names)
    xr.testing.assert_identical(names["result"], panel.result)
    panel.close()


def test_overlap_turns_unique_information_into_redundancy():
    panel = te.panels.synergy("both")
    assert panel.result["unique"].values == pytest.approx([1, 1], abs=0.01)
    assert panel.set(overlap=0.99).result["redundant"] > 0.9
    panel.close()


def test_a_copy_that_both_sources_hold_is_redundant_at_once():
    panel = te.panels.synergy().set(rule="shared")
    assert panel.result["redundant"] == pytest.approx(1, abs=0.01)
    assert panel.set(rule="xor").result["synergistic"] == pytest.approx(1, abs=0.01)
