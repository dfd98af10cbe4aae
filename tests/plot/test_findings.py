import holoviews as hv
import numpy as np
import pytest

import tetoolkit as te
from tests.plot.test_static import texts
from tetoolkit import plot


@pytest.fixture(scope="module")
def study():
    x, *noise = np.random.default_rng(0).normal(size=(3, 600))
    data = {"$$x$$": x, "y": np.roll(x, 1) + noise[0], "z": np.exp(np.roll(x, 1) / 2) * noise[1]}
    return data, te.infer_network(data, max_lag=1)


def test_each_link_shows_the_curve_that_changes(study, tmp_path):
    response = te.network_response(*study)
    assert {"$$x$$ → y", "change in y", "spread of z"} <= set(
        texts(plot.network_response(response), tmp_path)
    )
    one = response.sel(source="$$x$$", target="y")
    np.testing.assert_array_equal(plot.network_response(one).Curve.I["y"], one["mean"])


def test_joined_plots_keep_their_own_axes(study):
    response, spectrum = te.network_response(*study), te.network_spectrum(*study)
    both = plot.network_response(response, target="y") + plot.network_spectrum(spectrum, target="y")
    left, right = (child[0].x_range for child in hv.render(both).children)
    assert left.start < -2 < 0 < right.start < right.end < 0.5


def test_rows_are_named_from_the_largest_down(study, tmp_path):
    intervals = te.network_intervals(*study, stability=False)
    points = plot.network_intervals(intervals).Points.I
    assert points["x"][points["y"].argmax()] == intervals["te"].max()
    drawn = plot.rank_drivers(te.rank_drivers(study[0]), top=1)
    assert {"$$x$$", "1"} <= set(texts(drawn, tmp_path))


def test_an_explanation_is_drawn_against_its_level_with_the_deciding_step(tmp_path):
    sim = te.simulate("chain", seed=0)
    network = te.infer_network(sim, estimator="linear")
    steps = te.explain(sim, network, source="x1", target="x3")
    drawn = plot.explanation(steps)
    passes = drawn.Points.I["x"] > drawn.Curve.I["x"][::2]
    assert passes.tolist() == [True] + [False] * (steps.sizes["step"] - 1)
    shown = {"x1 → x3", "decided: given the other channels", f"TE {steps['te'].values[0]:.3f}"}
    assert shown <= set(texts(drawn, tmp_path))
    with pytest.raises(te.InputError, match="explain"):
        plot.explanation(network)


@pytest.mark.parametrize("name", ["network_intervals", "network_response", "network_spectrum"])
def test_no_link_says_so_and_another_result_is_refused(study, name, tmp_path):
    data, network = study
    empty = getattr(te, name)(data, network.sel(target=["$$x$$"]))
    assert "no links" in texts(getattr(plot, name)(empty), tmp_path)
    with pytest.raises(te.InputError, match=name):
        getattr(plot, name)(network)
