import holoviews as hv
import numpy as np
import pytest
import xarray as xr
from bokeh.models import CategoricalColorMapper

import tetoolkit as te
from tests.networks import chain
from tetoolkit import plot
from tetoolkit.plot.style import METHOD_COLORS, method_colors


def points(overlay, method):
    table = overlay.Points.I.dframe()
    return table[table["method"].str.startswith(method)]


def test_operating_points_are_joined_in_the_order_of_the_parameter(grid):
    drawn = plot.roc(grid, along="coupling")[0, 1]
    expected = grid.sel(n_samples=256, selector="la1").sortby("coupling")
    np.testing.assert_allclose(points(drawn, "la1")["x"], 1 - expected["specificity"])
    np.testing.assert_allclose(points(drawn, "la1")["y"], expected["sensitivity"])
    assert hv.render(drawn).title.text == "data length = 256"


def test_the_threshold_curve_encloses_the_area_in_its_legend(grid):
    one = grid.sel(coupling=0.2, n_samples=64)
    drawn = plot.threshold_roc(one)
    area = float(te.roc_curve(one)["auc"].sel(selector="cmi"))
    assert points(drawn, "cmi")["method"].item() == f"cmi, AUC {area:.3f}"
    assert points(drawn, "cmi")["y"].item() == one["sensitivity"].sel(selector="cmi")
    line = drawn.Segments.I.select(ink=METHOD_COLORS["cmi"]).dframe()
    assert line.eval("(x1 - x0) * (y0 + y1) / 2").sum() == pytest.approx(area, abs=0.01)


def test_a_score_comes_with_its_band(grid):
    one = grid.sel(n_samples=64).sortby("coupling")
    drawn = plot.score_curves(one, "specificity")
    cmi = one.sel(selector="cmi")
    np.testing.assert_allclose(points(drawn, "cmi")["y"], cmi["specificity"])
    outline = np.append(cmi["specificity_low"], cmi["specificity_high"][::-1])
    np.testing.assert_allclose(drawn.Polygons.I.split()[0]["y"][:6], outline)


def test_a_map_rises_upwards_and_to_the_right(grid):
    table = plot.score_map(grid.sel(selector="la1"), "fp").dframe()
    top_right = table.query("x0 == 1.5 and y0 == -0.5").iloc[0]
    assert top_right[["row", "column"]].tolist() == ["256", "0.6"]
    assert top_right["value"] == grid["fp"].sel(selector="la1", n_samples=256, coupling=0.6)


def test_a_method_keeps_its_colour_in_any_company(grid):
    for draw in (plot.roc, plot.threshold_roc, plot.score_curves):
        figure = hv.render(draw(grid.sel(selector="la1", n_samples=64, coupling=0.6)))
        assert list(figure.select_one(CategoricalColorMapper).palette) == [METHOD_COLORS["la1"]]
    assert len(set(method_colors(["jmi", "mifs", *METHOD_COLORS, "cife"]).values())) == 10
    assert method_colors(["jmi"])["jmi"] not in METHOD_COLORS.values()


@pytest.mark.parametrize(
    "draw", [plot.roc, plot.threshold_roc, plot.score_curves, plot.score_map, plot.causal_matrix]
)
def test_a_reopened_sweep_plots(grid, draw, tmp_path):
    grid.sel(coupling=[0, 0.6], selector=["cmi"]).to_netcdf(tmp_path / "grid.nc")
    with xr.open_dataset(tmp_path / "grid.nc") as reopened:
        assert te.plot.save(draw(reopened), tmp_path / "plot.html").stat().st_size > 0


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda grid: plot.score_curves(grid, "F1"), "Did you mean 'f1'"),
        (lambda grid: plot.roc(grid, along="noise"), "Choose from: .*coupling"),
        (lambda grid: plot.roc(grid, by="noise"), "Choose from: .*coupling"),
        (lambda grid: plot.score_map(grid.isel(selector=0, coupling=0)), "two swept"),
        (lambda grid: plot.roc(chain()), "threshold_roc"),
        (lambda grid: plot.network_graph(grid), "one network"),
    ],
)
def test_what_cannot_be_drawn_is_refused(grid, draw, message):
    with pytest.raises(te.InputError, match=message):
        draw(grid)
