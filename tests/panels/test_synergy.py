import pytest

import tetoolkit as te


@pytest.mark.parametrize(("rule", "bits"), [("xor", 1), ("and", 0.811), ("sum", 1.5), ("copy", 1)])
@pytest.mark.usefixtures("unrendered")
def test_the_parts_add_up_to_the_entropy_of_the_rule(rule, bits):
    assert te.panels.synergy(rule).result["total"] == pytest.approx(bits, abs=0.02)


def test_overlap_turns_unique_information_into_redundancy():
    panel = te.panels.synergy("both")
    assert panel.result["unique"].values == pytest.approx([1, 1], abs=0.01)
    assert panel.set(overlap=0.99).result["redundant"] > 0.9
    panel.close()


def test_a_copy_that_both_sources_hold_is_redundant_at_once():
    panel = te.panels.synergy().set(rule="shared")
    assert panel.result["redundant"] == pytest.approx(1, abs=0.01)
    assert panel.set(rule="xor").result["synergistic"] == pytest.approx(1, abs=0.01)
