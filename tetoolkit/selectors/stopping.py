"""The surrogate test of the paper's selectors and of the baselines."""

import numpy as np

from tetoolkit._runtime.errors import InputError
from tetoolkit.estimators.base import Estimator
from tetoolkit.selectors.base import Selector, Task, Testing
from tetoolkit.significance.nulls import Null, sequential_null
from tetoolkit.significance.surrogates import check_reachable


class SurrogateTested(Selector):
    """A selector that tests each CMI against surrogates at ``alpha``, with no correction."""

    def check(self, estimator: Estimator, testing: Testing) -> None:
        check_reachable(testing.alpha, testing.n_surrogates)
        if testing.correction not in (None, "none"):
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
        rows, testing = task.rows, task.testing
        null = sequential_null(
            *(kind, testing.n_surrogates, task.estimator),
            *(rows.values[tested], task.present[None], rows.values[given], rows.times),
            n_trials=rows.n_trials,
            value=value,
            alpha=testing.alpha,
            rng=rng,
        )
        task.shared[key] = null, rng.bit_generator.state
    null, rng.bit_generator.state = task.shared[key]
    return null
