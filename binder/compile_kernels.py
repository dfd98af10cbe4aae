"""Call every numba kernel once, so that a visitor finds them all compiled."""

import warnings

import numpy as np

import tetoolkit as te

warnings.simplefilter("ignore", te.DataWarning)

rng = np.random.default_rng(0)
for n_rows in (20_000, 100_000):  # in one index, and in blocks
    te.cmi(*rng.normal(size=(2, n_rows)))

data = te.simulate("D", n_samples=256)
for estimator in ("knn", "linear", "binning"):
    for selector in ("calibrated", "cmi", "la2"):
        te.infer_network(data, selector=selector, estimator=estimator, progress=False)
    te.transfer_entropy(data, source="x1", target="x2", estimator=estimator, local=True)

te.cross_map(data, progress=False)
for flow in ("G", "lorenz96"):
    te.simulate(flow, n_samples=64)
te.cross_map(data)
te.normalized_transfer_entropy(te.simulate("switching_symbols"), local=True)
te.infer_network(te.simulate("bits"), estimator="discrete")
te.infer_network(te.simulate("oscillators", mixing=0.3, n_samples=1000), estimator="linear")

x, y, given = (rng.normal(size=shape) for shape in ((50, 1, 500), (1, 1, 500), (3, 500)))
te.Knn().cmi(x, y, given)  # many candidates with one target
