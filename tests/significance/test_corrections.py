import numpy as np
import pytest

from tetoolkit.significance.corrections import adjusted, maximum_statistic


@pytest.mark.parametrize(
    ("correction", "expected"),
    [
        ("fwer", [0.06, 0.04, np.nan, 0.06, 0.5]),
        ("fdr", [0.04, 0.04, np.nan, 0.04, 0.5]),
        ("none", [0.03, 0.01, np.nan, 0.02, 0.5]),
    ],
)
def test_adjusted_p_values(correction, expected):
    np.testing.assert_allclose(adjusted([0.03, 0.01, np.nan, 0.02, 0.5], correction), expected)


def test_the_maximum_statistic_holds_its_level_and_agrees_with_its_threshold():
    errors = 0
    for values in np.random.default_rng(0).normal(size=(1000, 20, 6)):
        p_values, thresholds = maximum_statistic(values, np.ones(6), 0.05)
        assert ((p_values <= 0.05) == (values[0] > thresholds)).all()
        errors += (p_values <= 0.05).any()
    assert 30 <= errors <= 70
