"""python -m benchmarks.arena [worlds] [fresh] [known]"""

import warnings
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

import tetoolkit as te
from benchmarks.arena import rivals
from benchmarks.arena.scoring import Method, default, scores
from benchmarks.arena.worlds import WORLDS, draw
from benchmarks.harness import SHARED, print_table, run_parts


def worlds(seeds: range) -> None:
    def row(world: str) -> list[str]:
        sets = [draw(world, seed) for seed in seeds]
        return [
            world,
            *("{:.2f}, {:.0%}".format(*scores(m, sets)) for m in (default, rivals.granger)),
        ]

    print_table("F1, and sets with a false link", ["World", "Default", "Granger"], map(row, WORLDS))


def known() -> None:
    """Real recordings. Only the pairs that are certain or impossible are scored."""
    folder = SHARED / "data/known"

    def of_each(method: Method) -> Iterator[tuple[float, float]]:
        for name, pairs in pd.read_csv(folder / "links.csv").groupby("recording"):
            table = pd.read_csv(folder / f"{name}.csv")
            if "time" in table:
                table["time"] = pd.to_datetime(table["time"])
            if table.columns[0] in ("time", "year"):
                table = table.set_index(table.columns[0])
            values = table if method is default else table.ffill().dropna().to_numpy(float).T
            found = pd.DataFrame(method(values), table.columns, table.columns).stack()
            hits = found[list(zip(pairs["source"], pairs["target"], strict=True))].astype(float)
            is_true = pairs["linked"].to_numpy() == 1
            yield hits[is_true].mean(), hits[~is_true].max()

    methods = {"The default": default, "Granger's F-test": rivals.granger, "PCMCI": rivals.pcmci}
    rows = (
        [name, *map("{:.0%}".format, np.nanmean(list(of_each(method)), axis=0))]
        for name, method in methods.items()
    )
    print_table("Real recordings", ["Method", "True links found", "With a false link"], rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore", te.DataWarning)
    seeds = {"worlds": range(1000, 1100), "fresh": range(7000, 7048)}
    run_parts({name: partial(worlds, each) for name, each in seeds.items()} | {"known": known})
