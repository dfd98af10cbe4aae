import numpy as np
import pandas as pd
import pytest

import tetoolkit as te

pytestmark = pytest.mark.filterwarnings("error")

RNG = np.random.default_rng(0)
NOISE = RNG.normal(size=200).round(2)


@pytest.fixture(params=["file", "DataFrame", "array"])
def read(request, tmp_path):
    def load(values, **options):
        frame = pd.DataFrame({"x": values, "y": NOISE})
        frame.to_csv(tmp_path / "a.csv", index=False)
        forms = {"file": tmp_path / "a.csv", "DataFrame": frame, "array": frame.to_numpy().T}
        return te.load(forms[request.param], **options)

    return load


def holding(values, codes):
    values = values.astype(float)
    values[5 : 5 + len(codes)] = codes
    return values


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        (NOISE, [-999, -9999]),
        (NOISE, [-99.99, 9999]),
        (NOISE, [np.float32(-999.9)]),
        (np.exp(NOISE + 7), [-999]),
        (NOISE > 0, [-999]),
        (NOISE > 0, [999]),
        (np.round(300 * NOISE), [-32768]),
        (NOISE, [9.96921e36]),
        (NOISE, [-1e30, 1e20]),
    ],
)
def test_codes_are_missing_values(read, values, codes):
    with pytest.warns(te.DataWarning, match=f"in {len(codes)} of its samples"):
        data = read(holding(values, codes))
    np.testing.assert_allclose(data[0], holding(values, [np.nan] * len(codes)))
    assert "Codes for a missing value" in repr(te.check(data))
    kept = te.select(read(holding(values, codes), missing=[]))
    np.testing.assert_allclose(kept[0], holding(values, codes))


@pytest.mark.parametrize(
    ("values", "code"),
    [(1015 + NOISE, 999), (np.round(900 * NOISE), -999), ((80 + 8 * NOISE).clip(max=99), 99.9)],
)
def test_a_code_among_its_like_is_a_value(read, values, code):
    assert read(holding(values, [code]))[0, 5] == code


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        (15 * NOISE, [-99]),
        (900 * NOISE, [-999] * 30),
        (NOISE, [-777] * 2),
        (abs(NOISE), [-9] * 3),
        (RNG.integers(1, 6, 200), [99] * 3),
    ],
)
def test_a_code_that_may_be_a_value_is_asked_about(read, values, codes):
    with pytest.raises(te.InputError, match=rf"missing={codes[0]}.*missing=\[\]"):
        read(holding(values, codes))
    assert read(holding(values, codes), missing=codes[0]).isnull().sum() == len(codes)
