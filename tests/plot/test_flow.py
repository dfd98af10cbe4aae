import holoviews as hv
import numpy as np
import pytest
from bokeh.models import ColumnDataSource, Plot

import tetoolkit as te

PAIR = {"source": "x1", "target": "x2", "estimator": "linear"}
SIM = te.simulate("switching", n_samples=600)


@pytest.mark.parametrize("plot", [te.plot.local_flow, te.plot.flow_map])
def test_a_million_points_become_thousands_on_one_time_axis(plot):
    sim = te.simulate("switching_symbols", n_samples=10**6)
    flow = te.transfer_entropy(sim, **PAIR | {"estimator": "discrete"}, local=True)
    figure = hv.render(plot(flow, sim))
    columns = [
        c for source in figure.select({"type": ColumnDataSource}) for c in source.data.values()
    ]
    assert sum(map(np.size, columns)) < 40_000
    above, below = figure.select({"type": Plot})
    assert above.x_range is below.x_range


def test_the_map_has_a_row_for_each_pair_from_the_top():
    flow = te.normalized_transfer_entropy(SIM, local=True, n_surrogates=2)
    image = te.plot.flow_map(flow, smooth=1)
    assert image[150, 0] == pytest.approx(float(flow.sel(source="x1", target="x2", time=150)))
    assert image[150, -1] == pytest.approx(float(flow.sel(source="x2", target="x1", time=150)))


@pytest.mark.parametrize("plot", ["local_flow", "flow_map", "delay_scan", "null_distribution"])
def test_the_wrong_result_is_refused(plot):
    with pytest.raises(te.InputError, match="This plot needs"):
        getattr(te.plot, plot)(te.transfer_entropy(SIM, **PAIR))
