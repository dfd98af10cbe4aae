import itertools

import numpy as np
import pytest

from tetoolkit.estimators import Linear
from tetoolkit.estimators.all_pairs import lagged_products, pairwise_transfer
from tetoolkit.regression.lags import LagRows, complete_rows


@pytest.mark.parametrize("missing", [0, 0.05])
def test_all_pairs_at_once_equal_one_pair_at_a_time(missing):
    rng = np.random.default_rng(0)
    series = rng.normal(size=(3, 2, 150)).cumsum(axis=2)
    series[1] += np.roll(series[0], 1)
    series[rng.random(series.shape) < missing] = np.nan
    rows = LagRows.of(series, 2)
    found = pairwise_transfer(lagged_products(rows, np.ones(len(rows.times), bool)))
    lags = rows.values.reshape(3, 3, -1)
    for i, j in itertools.permutations(range(3), 2):
        x, y = lags[[i, j]][..., complete_rows(lags[[i, j]])]
        value = Linear().cmi(x[None, 1:], y[None, :1], y[1:])[0]
        chance = np.log1p(2 / (x.shape[1] - 6)) / 2
        assert found[i, j] == pytest.approx(value - chance, abs=1e-7)
    assert np.isnan(found.diagonal()).all()
