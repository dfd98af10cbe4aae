"""The search for two terms that act together although neither has an effect alone."""

import numpy as np

from tetoolkit._runtime.context import checkpoint
from tetoolkit.selectors.calibrated.model import Model
from tetoolkit.selectors.calibrated.scan import innovations

# All pairs are tried, on as many rows as these allow.
_MAX_PRODUCTS = 2e9
_MAX_VALUES = 1 << 23
_MIN_ROWS = 1000


def best_pair(model: Model, terms: np.ndarray) -> tuple[float, tuple[int, int]]:
    """The two ``terms`` whose product best explains the residual, and its log p-value.

    The p-value is corrected for the number of pairs.
    """
    n_rows = int(max(_MIN_ROWS, min(_MAX_PRODUCTS / len(terms) ** 2, _MAX_VALUES / len(terms))))
    batches = np.array_split(terms, 1 + len(terms) * model.fit.n_rows // _MAX_VALUES)
    new = np.concatenate(
        [innovations(model, batch)[:, :n_rows] for batch in batches if len(batch)], dtype=np.float32
    )
    checkpoint()
    residual = model.fit.residual[:n_rows] / np.sqrt(model.fit.energy)
    score = (new * residual.astype(np.float32)) @ new.T
    spread = new**2 * np.abs(residual).astype(np.float32)
    evidence = np.triu(score**2 / (spread @ spread.T + np.float32(1e-20)), 1)
    pair = terms[np.array(np.unravel_index(evidence.argmax(), evidence.shape))]
    log_p = model.fit.robust_log_p(innovations(model, pair).prod(axis=0, keepdims=True))
    return log_p + np.log(len(terms) ** 2 / 2), (int(pair[0]), int(pair[1]))
