"""What each stage of the default is worth: the scores with that stage switched off.

python -m benchmarks.ablation PART [STAGE ...] [--sets N] [--first SEED]

PART is search, clock or flaws. Its module, ablation_PART, has ``STAGES``, a dict from a stage's
name to a function that returns a context in which the stage is off. ``CASES`` is a dict from a
name to a function of a seed that returns (data, truth); ``ARENA`` has the arena's worlds.
"""

import argparse
import contextlib
import importlib
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import tetoolkit as te
from benchmarks.arena import worlds
from benchmarks.arena.scoring import default, scores
from benchmarks.harness import print_table

Case = Callable[[int], tuple[Any, np.ndarray]]
ARENA: dict[str, Case] = {name: partial(worlds.draw, name) for name in worlds.WORLDS}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part")
    parser.add_argument("stages", nargs="*")
    parser.add_argument("--sets", type=int, default=20)
    parser.add_argument("--first", type=int, default=5000)
    args = parser.parse_args()
    part = importlib.import_module(f"benchmarks.ablation_{args.part}")
    seeds = range(args.first, args.first + args.sets)
    cases = {name: [case(seed) for seed in seeds] for name, case in part.CASES.items()}

    method = partial(default, **getattr(part, "OPTIONS", {}))

    def run(off: Callable[[], Any]) -> np.ndarray:
        with off():
            return np.array([scores(method, sets) for sets in cases.values()])

    names, full = list(cases), run(contextlib.nullcontext)

    def row(stage: str) -> list[str]:
        without = run(part.STAGES[stage])
        loss, rise = np.nan_to_num(full[:, 0] - without[:, 0]), without[:, 1] - full[:, 1]
        worst_f1, worst_false = loss.argmax(), rise.argmax()
        return [
            stage,
            f"{np.nanmean(without[:, 0]):.3f}",
            f"{without[:, 1].mean():.1%}",
            f"{names[worst_f1]}: {full[worst_f1, 0]:.2f} to {without[worst_f1, 0]:.2f}",
            f"{names[worst_false]}: {full[worst_false, 1]:.0%} to {without[worst_false, 1]:.0%}",
        ]

    title = f"With all stages: F1 {np.nanmean(full[:, 0]):.3f}, false {full[:, 1].mean():.1%}"
    header = ["Without", "Mean F1", "False", "Largest fall of F1", "Largest rise of false links"]
    print_table(title, header, map(row, args.stages or part.STAGES))


if __name__ == "__main__":
    warnings.simplefilter("ignore", te.DataWarning)
    main()
