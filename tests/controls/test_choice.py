import numpy as np
import pytest
import xarray as xr

import tetoolkit as te
from tetoolkit.cli import main
from tetoolkit.network.fitted import FittedNetwork

TIME = np.arange(600)


def seasonal():
    values = np.random.default_rng(0).normal(size=(3, 600))
    values += 2 * np.sin(2 * np.pi * (TIME - np.arange(3)[:, None]) / 24)
    return xr.DataArray(values, {"channel": ["a", "b", "c, d"]}, ("channel", "time"))


def test_only_the_chosen_controls_act():
    assert not te.infer_network(seasonal(), controls="season")["significant"].any()
    assert te.infer_network(seasonal(), controls=["trial baselines"])["significant"].any()
    pair = {"source": "a", "target": "b", "estimator": "linear"}
    test = te.transfer_entropy_test(seasonal(), **pair, controls=["season"])
    assert test.attrs["controlled_for"].startswith("season")
    assert test.attrs["controls"] == "season"


def test_unknown_names_suggest_the_near_miss():
    with pytest.raises(te.InputError, match="Did you mean 'season'"):
        te.infer_network(seasonal(), controls=["trend", "seasons"])
    with pytest.raises(te.InputError, match="Unknown channel 'heater'"):
        te.infer_network(seasonal(), inputs=["heater"])
    with pytest.raises(te.InputError, match="Every target"):
        te.infer_network(seasonal(), inputs=["a"], targets=["a"])


@pytest.mark.parametrize("infer", [te.infer_network, te.windowed_network])
def test_a_saved_network_restores_the_choice(infer, tmp_path):
    options = {"controls": ["season", "trend"], "inputs": ["c, d"], "estimator": "linear"}
    te.save(infer(seasonal(), **options), tmp_path / "net.nc")
    net = te.load(tmp_path / "net.nc").isel(time=0, missing_dims="ignore")
    assert net["p_value"].sel(target="c, d").isnull().all()
    controls = FittedNetwork.of(seasonal(), net).plan().controls
    assert (controls.names, controls.inputs) == (("trend", "season"), (2,))


def test_a_sweep_compares_choices(tmp_path):
    choices = [False, "trend, season", "mixing"]
    options = {"estimator": "linear", "n_realizations": 2, "store": tmp_path / "store"}
    swept = te.sweep("chain", n_samples=200, controls=choices, **options)
    assert swept["controls"].values.tolist() == ["False", "trend, season", "mixing"]


def test_your_data_takes_both():
    panel = te.panels.your_data(seasonal(), controls=["season"], inputs=["a"], estimator="linear")
    assert [panel.result.attrs[name] for name in ("controls", "inputs")] == ["season", "a"]


def test_the_command_line_takes_both(tmp_path):
    seasonal().to_pandas().T.to_csv(file := tmp_path / "data.csv")
    for flags, recorded in [
        ("--controls season", "season"),
        ("--controls", 1),
        ("--no-controls", 0),
    ]:
        out = tmp_path / f"{recorded}.nc"
        main(["infer", str(file), *flags.split(), "--inputs", "a", "--out", str(out)])
        assert [te.load(out).attrs[name] for name in ("controls", "inputs")] == [recorded, "a"]
