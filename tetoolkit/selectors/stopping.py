"""The surrogate test of the paper's selectors and of the baselines."""

from dataclasses import dataclass

import numpy as np

from tetoolkit._runtime.errors import InputError
from tetoolkit.estimators.base import Estimator
from tetoolkit.estimators.embedding import complete_rows
from tetoolkit.selectors.base import Selector, Task, Testing
from tetoolkit.significance import surrogates

_SURROGATES_PER_DRAW = 20


@dataclass(frozen=True)
class Null:
    """The CMI of surrogates."""

    values: np.ndarray

    def p_value(self, value: float | np.ndarray) -> np.ndarray:
        return surrogates.p_value(value, self.values)

    def threshold(self, alpha: float) -> float:
        return float(np.quantile(self.values, 1 - alpha))

    def standardised(self, value: float | np.ndarray) -> np.ndarray:
        """How many of the null's standard deviations ``value`` lies above its mean."""
        excess = np.nan_to_num(value - self.values.mean())
        return excess / max(self.values.std(), 1e-9)


class SurrogateTested(Selector):
    """A selector that tests each CMI against surrogates at ``alpha``, with no correction."""

    def check(self, estimator: Estimator, testing: Testing) -> None:
        surrogates.check_reachable(testing.alpha, testing.n_surrogates)
        if testing.correction is not None:
            raise InputError(
                f"The selector {self} tests each link at alpha and takes no correction. "
                "Leave correction out, or use selector='calibrated'."
            )


def draw_null(
    task: Task,
    tested: list[int],
    given: list[int],
    value: float,
    kind: str,
    rng: np.random.Generator,
) -> Null:
    """The null of I(tested; target | given), drawn only until ``value`` can no longer pass.

    The selectors of a sweep often begin alike, and then draw the same surrogates only once.
    """
    key = (task.target, tuple(tested), tuple(given), value, kind, str(rng.bit_generator.state))
    if key not in task.shared:
        task.shared[key] = _draw(task, tested, given, value, kind, rng), rng.bit_generator.state
    null, rng.bit_generator.state = task.shared[key]
    return null


def _draw(
    task: Task,
    tested: list[int],
    given: list[int],
    value: float,
    kind: str,
    rng: np.random.Generator,
) -> Null:
    rows, testing = task.rows, task.testing
    x, y, z, times = rows.values[tested], task.present[None], rows.values[given], rows.times
    n_trials = rows.n_trials
    if kind != "trials":  # whole trials move with their gaps; otherwise only complete rows move
        kept = complete_rows(x, y, z)
        x, y, z, times, n_trials = x[:, kept], y[:, kept], z[:, kept], times[kept], 1
    shuffles_target = kind == "permutation" and task.estimator.shuffles_target
    most_allowed = testing.alpha * (1 + testing.n_surrogates)
    null = np.empty(0)
    while len(null) < testing.n_surrogates:
        count = min(_SURROGATES_PER_DRAW, testing.n_surrogates - len(null))
        sources = surrogates.draw(kind, x, count, rng, n_trials)
        targets = surrogates.draw(kind, y, count, rng) if shuffles_target else y[None]
        drawn = task.estimator.cmi(sources, targets, z, times)
        null = np.concatenate([null, np.nan_to_num(drawn, nan=value)])
        if surrogates.p_value(value, null) * (1 + len(null)) > most_allowed + 1e-9:
            break
    return Null(null)
