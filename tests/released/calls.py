"""The calls whose results, as commit d66bb50 computed them, are kept in ``files/``.

That commit wrote the files by running this module as a script. They are never written again.
"""

from pathlib import Path

import numpy as np

import tetoolkit as te

FILES = Path(__file__).parent / "files"
PAIR = {"source": "x1", "target": "x2"}
SWEEP = {"coupling": [0.2, 0.5], "n_samples": 128, "n_realizations": 4, "workers": 1}
STORES = {"default": SWEEP, "paper": SWEEP | {"selector": ["cmi", "la1"]}}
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


if __name__ == "__main__":
    np.savez_compressed(FILES / "seeded.npz", **seeded_results(te.Knn()))
    sim = te.simulate("F", n_samples=200, coupling=0.4)
    sim["signal"].to_pandas().T.to_csv(FILES / "recording.csv")
    recording = te.load(FILES / "recording.csv", sampling_rate=250)
    (FILES / "recording.csv").unlink()
    te.save(recording, FILES / "recording.nc")
    te.save(te.infer_network(sim), FILES / "network.nc")
    te.save(te.transfer_entropy_test(recording, **PAIR), FILES / "test.nc")
    te.save(te.delay_scan(recording, **PAIR, max_lag=4), FILES / "delay_scan.nc")
    te.save(te.transfer_entropy(recording, **PAIR, local=True), FILES / "local.nc")
    for name, call in STORES.items():
        te.save(te.sweep("F", **call, store=FILES / f"{name}.sqlite"), FILES / f"{name}_sweep.nc")
        for grid in te.stream_sweep("F", **call, store=FILES / f"{name}_half.sqlite", interval=0):
            if grid["n_done"].min() == 2:
                break
