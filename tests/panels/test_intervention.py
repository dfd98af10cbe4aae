import numpy as np
import pytest

import tetoolkit as te
from tetoolkit.systems.interventions import OBSTACLES, intervene


@pytest.mark.parametrize("obstacle", OBSTACLES)
def test_an_intervention_changes_only_what_comes_after_it_and_downstream(obstacle):
    for channel, moved in [("x", [True, True, False]), ("y", [False, True, False])]:
        world = intervene(obstacle, 0.5, channel, 1.5, seed=1)
        assert (world["held"].loc[channel, 0:] == 1.5).all()
        assert (world["held"] == world["signal"]).loc[:, :-1].all()
        assert (world["moved"] > 0).values.tolist() == moved


def test_the_size_of_the_effect_is_the_closed_form():
    """With x of variance 4/3 and y = x + noise, y moves by 1.5 less the free x."""
    moved = [intervene("slow sampling", 0, "x", 1.5, seed)["moved"].loc["y"] for seed in range(5)]
    assert np.mean(moved) == pytest.approx(np.sqrt((1.5**2 + 4 / 3) / (1 + 4 / 3)), rel=0.05)


def test_the_table_marks_the_methods_that_the_intervention_contradicts():
    panel = te.panels.intervention("hidden driver").wait()
    assert panel._table.value.count("misled") == 3
    assert "misled" not in panel.set(amount=0).wait()._table.value
    names = {"te": te}
    exec(panel.call, names)
    assert names["result"].equals(panel.result)
    panel.close()
