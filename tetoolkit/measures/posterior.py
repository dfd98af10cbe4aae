"""Local entropies of the next symbol under a Dirichlet prior (Choi 2014, Eqs. 6-8)."""

from dataclasses import dataclass

import numpy as np

from tetoolkit.estimators.symbols import States

# A prior is worth at most 100 rows of a context, so that ample data always prevail.
_WEIGHTS = np.geomspace(1e-3, 100, 21)
_SHARES = np.linspace(1, 0, 5)  # of the target's own past in the centre of the top prior
_STATES_TO_FIT = 4096


@dataclass(frozen=True)
class Surprises:
    """Minus the log probability of the next symbol in each state, given no, one or both pasts."""

    states: States
    alone: np.ndarray
    given_own_past: np.ndarray
    given_both_pasts: np.ndarray
    #: What the prior counts for, in rows, in each context of both pasts.
    weight: float
    #: Whether the target's own past always tells its next symbol.
    is_determined: bool

    @property
    def transfer(self) -> np.ndarray:
        """Local transfer entropy (Eq. 9) in each state."""
        return self.given_own_past - self.given_both_pasts

    def mean(self, by_state: np.ndarray) -> float:
        """The mean over rows."""
        return float(np.average(by_state, weights=self.states.counts))


@dataclass(frozen=True)
class _Level:
    """In each state, the rows that share its context, and those that share its next symbol too."""

    hits: np.ndarray
    rows: np.ndarray

    def shrunk(self, centre: np.ndarray | float, weight: np.ndarray | float) -> np.ndarray:
        """The posterior mean under a prior of ``weight`` rows around ``centre``."""
        return (self.hits + weight * centre) / (self.rows + weight)

    def left_out(self, states: np.ndarray | slice) -> "_Level":
        """The counts that a row in each of ``states`` finds among the other rows."""
        return _Level(self.hits[states] - 1, self.rows[states] - 1)


def surprises(
    present: np.ndarray,
    own_past: np.ndarray,
    source_past: np.ndarray,
    alphabets: tuple[int, int],
    prior: float | None,
) -> Surprises:
    """Fit complete ``(variable, row)`` symbols; ``alphabets`` sizes the target's and the source's.

    ``prior`` weighs a symmetric prior on each joint state; None gives the hierarchical prior.
    """
    states = States.of(present, own_past, source_past)
    own = np.arange(1, 1 + len(own_past))
    source = np.arange(1 + len(own_past), len(states.symbols))
    levels = [
        _Level(states.margin(np.append(context, 0)), states.margin(context))
        for context in (own[:0], own, source, np.append(own, source))
    ]
    n_symbols, n_source_symbols = alphabets
    if prior is None:
        probabilities, weight = _hierarchical(states, levels, n_symbols)
    else:
        # A shorter context gathers the prior of all the joint states that it spans.
        spans = np.log([n_symbols, n_source_symbols]) * [len(own), len(source)]
        weight = prior * n_symbols
        weights = weight * np.exp(np.minimum([spans.sum(), spans[1], spans[0], 0], 500))
        probabilities = [levels[i].shrunk(1 / n_symbols, weights[i]) for i in (0, 1, 3)]
    if n_source_symbols == 1:
        probabilities[2] = probabilities[1]
    alone, given_own_past, given_both_pasts = np.log(1 / np.array(probabilities))
    is_determined = np.array_equal(levels[1].hits, levels[1].rows)
    return Surprises(states, alone, given_own_past, given_both_pasts, weight, is_determined)


def _hierarchical(
    states: States, levels: list[_Level], n_symbols: int
) -> tuple[list[np.ndarray], float]:
    """Shrink each conditional towards those of lower order, as far as predicts left-out rows best.

    p(x) leans on the uniform distribution, p(x | own past) and p(x | source past) on p(x), and
    p(x | both pasts) on a mixture of those two. Each row is predicted from the other rows only.
    Otherwise a row in a rare state would predict itself, and show a transfer where there is none.
    """
    if len(states.counts) <= _STATES_TO_FIT:
        sample, counts = np.arange(len(states.counts)), states.counts
    else:
        sample = states.of_row[:: len(states.of_row) // _STATES_TO_FIT]
        counts = np.ones(len(sample))

    def fit(level: _Level, *centres: np.ndarray) -> tuple[np.ndarray, float]:
        sampled = np.array([centre[sample] for centre in centres])[:, None]
        predictions = level.left_out(sample).shrunk(sampled, _WEIGHTS[:, None])
        scores = np.log(predictions) @ counts + 1e-8 * np.log(_WEIGHTS)  # ties go to the prior
        centre, weight = np.unravel_index(scores.argmax(), scores.shape)
        fitted = level.left_out(slice(None)).shrunk(centres[centre], _WEIGHTS[weight])
        return fitted, float(_WEIGHTS[weight])

    alone, _ = fit(levels[0], np.full(len(states.counts), 1 / n_symbols))
    own, _ = fit(levels[1], alone)
    source, _ = fit(levels[2], alone)
    both, weight = fit(levels[3], *(share * own + (1 - share) * source for share in _SHARES))
    return [alone, own, both], weight
