"""The calls whose results are kept in ``files/`` (commit d66bb50) and ``files/c8e7ff6/``.

Each commit wrote its files by running this module as a script, with their folder as the argument.
They are never written again.
"""

import shutil
import sys
from pathlib import Path

import numpy as np

import tetoolkit as te

FILES = Path(__file__).parent / "files"
PAIR = {"source": "x1", "target": "x2"}
SWEEP = {"coupling": [0.2, 0.5], "n_samples": 128, "n_realizations": 4, "workers": 1}
STORES = {"default": SWEEP, "paper": SWEEP | {"selector": ["cmi", "la1"]}}
FIXED_LAG = STORES["paper"] | {"max_lag": 5}
SYSTEMS = ["A", "B", "C", "D", "E", "F", "G", "chain", "random", "switching", "bits"]


def seeded_results(knn):
    """The results that no release may change. ``knn`` is the estimator with raw margins."""
    results = {name: te.simulate(name, n_samples=32, seed=1)["signal"] for name in SYSTEMS}
    results["noisy"] = te.simulate("A", n_samples=32, observation_noise=0.5, seed=1)["signal"]
    data = te.simulate("D", n_samples=200, seed=2)
    for estimator in (knn, te.Linear(), te.Binning()):
        for selector in ("cmi", "la1", "la2"):
            net = te.infer_network(data, selector=selector, estimator=estimator, max_lag=3)
            for variable in ("te", "p_value", "selected"):
                results[f"{selector} {estimator.name} {variable}"] = net[variable]
    bits, long = te.simulate("bits", n_samples=200, seed=3), te.simulate("D", n_samples=7000)
    cases = [(knn, data), (knn, long), (te.Linear(), data), (te.Binning(), data)]
    for number, (estimator, signal) in enumerate([*cases, (te.Discrete(), bits)]):
        options = {"estimator": estimator}
        results[f"te {number}"] = te.transfer_entropy(signal, **PAIR, target_lags=1, **options)
        results[f"storage {number}"] = te.active_information_storage(
            signal, channel="x2", **options
        )
    results["local"] = te.transfer_entropy(data, **PAIR, target_lags=1, estimator=knn, local=True)
    return {name: np.asarray(values, float) for name, values in results.items()}


def write_half(path, call, n_done=2):
    for grid in te.stream_sweep("F", **call, store=path, interval=0):
        if grid["n_done"].min() == n_done:
            break


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    sim = te.simulate("F", n_samples=200, coupling=0.4)
    sim["signal"].to_pandas().T.to_csv(folder / "recording.csv")
    recording = te.load(folder / "recording.csv", sampling_rate=250)
    (folder / "recording.csv").unlink()
    te.save(recording, folder / "recording.nc")
    te.save(te.infer_network(sim), folder / "network.nc")
    te.save(te.transfer_entropy_test(recording, **PAIR), folder / "test.nc")
    te.save(te.delay_scan(recording, **PAIR, max_lag=4), folder / "delay_scan.nc")
    te.save(te.transfer_entropy(recording, **PAIR, local=True), folder / "local.nc")
    for name, call in STORES.items():
        te.save(te.sweep("F", **call, store=folder / f"{name}.sqlite"), folder / f"{name}_sweep.nc")
        write_half(folder / f"{name}_half.sqlite", call)
    if folder.resolve() == FILES.resolve():
        np.savez_compressed(FILES / "seeded.npz", **seeded_results(te.Knn()))
        sys.exit()
    write_half(folder / "fixed_lag_half.sqlite", FIXED_LAG)
    write_half(shutil.copy(FILES / "default_half.sqlite", folder / "both.sqlite"), SWEEP, 3)
    net = te.infer_network(recording, estimator="linear")
    te.save(te.windowed_network(recording, window=100, estimator="linear"), folder / "windows.nc")
    te.save(te.network_intervals(recording, net), folder / "intervals.nc")
    te.save(te.network_spectrum(recording, net, n_frequencies=8), folder / "spectrum.nc")
    te.save(te.network_response(recording, net), folder / "response.nc")
    te.save(te.rank_drivers(recording), folder / "drivers.nc")
    runs = [te.simulate("F", n_samples=200, coupling=0.4, seed=seed) for seed in range(6)]
    group = [te.infer_network(run, estimator="linear") for run in runs]
    te.save(te.compare_networks(group), folder / "comparison.nc")
