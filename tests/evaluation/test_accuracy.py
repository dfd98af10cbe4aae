import numpy as np
import pytest
import xarray as xr

import tetoolkit as te
from tetoolkit.evaluation.accuracy import draw_sample


def test_the_linear_estimator_meets_the_closed_form_in_every_dimension():
    study = te.estimator_accuracy(n_samples=1000, dimension=[0, 1, 4], n_realizations=20)
    assert study["exact"] == pytest.approx(-0.5 * np.log(1 - 0.6**2))
    assert abs(study["bias"].sel(estimator="linear")).max() < 0.015


def test_the_folded_shape_keeps_the_value_and_hides_it_from_the_linear_estimator():
    study = te.estimator_accuracy(n_samples=4000, dimension=0, shape="folded", n_realizations=5)
    assert abs(study["bias"].sel(estimator="knn")) < 0.02
    assert study["mean"].sel(estimator="linear") < 0.005


def test_each_estimate_is_that_of_cmi_whatever_else_is_on_the_grid():
    study = te.estimator_accuracy(n_samples=[64, 200], dimension=[1, 2], k=4, n_realizations=2)
    x, y, *given = draw_sample(64, 2, 0.6, "straight", 0, realization=1)
    here = study["estimate"].sel(n_samples=64, dimension=2, estimator="knn", realization=1)
    assert here == pytest.approx(te.cmi(x, y, given=np.array(given), estimator=te.Knn(k=4)))


def test_the_result_survives_netcdf(tmp_path):
    study = te.estimator_accuracy(n_samples=32, bins=[2, 3], n_realizations=2)
    xr.testing.assert_equal(xr.load_dataset(te.save(study, tmp_path / "study.nc")), study)


@pytest.mark.parametrize(
    "option", [{"coupling": 1.0}, {"shape": "bent"}, {"dimension": [-1]}, {"k": 2.5}, {"k": []}]
)
def test_bad_options_are_refused(option):
    with pytest.raises(te.InputError, match=next(iter(option))):
        te.estimator_accuracy(**option)
