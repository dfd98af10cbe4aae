"""Our scores beside the paper's."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd
import xarray as xr

from tetoolkit.evaluation.paper.studies import CALIBRATED, PAPER_REALIZATIONS, Study

_SETTING = ["table", "model", "coupling", "n_samples"]
_ROW = [*_SETTING, "selector", "estimator"]
_SCORES = ["sensitivity", "specificity", "f1"]


def published() -> pd.DataFrame:
    """The 216 rows of Tables 1-7."""
    return pd.read_csv(Path(__file__).with_name("zhang2018_tables.csv"))


def compare(results: Iterable[tuple[Study, xr.Dataset]]) -> pd.DataFrame:
    """One row for each computed setting and method, with the paper's scores where it has them."""
    frames = [
        grid[[*_SCORES, "f1_low", "f1_high", "n_done"]]
        .to_dataframe()
        .reset_index()
        .assign(table=study.table, model=study.model)
        for study, grid in results
    ]
    ours = pd.concat(frames).reindex(columns=[*_ROW, *_SCORES, "f1_low", "f1_high", "n_done"])
    rows = ours.astype({"coupling": float}).merge(
        published(), "left", on=_ROW, suffixes=("", "_paper")
    )
    difference = rows["f1"] - rows["f1_paper"]
    half_width = (rows["f1_low"].where(difference > 0, rows["f1_high"]) - rows["f1"]).abs()
    # The paper's figure has a sampling error too, from its own realizations.
    half_width *= (1 + rows["n_done"] / PAPER_REALIZATIONS) ** 0.5
    return rows.assign(f1_difference=difference, disagrees=difference.abs() > half_width)


def summary(rows: pd.DataFrame) -> str:
    """Markdown: the absolute F1 differences of each table."""
    lines: list[list] = [["Table", "Model", "Rows", "Mean F1 difference", "Largest", "Disagree"]]
    for key, of_table in rows.dropna(subset="f1_difference").groupby(["table", "model"]):
        gap, n_off = of_table["f1_difference"].abs(), of_table["disagrees"].sum()
        lines.append([*key, len(gap), f"{gap.mean():.3f}", f"{gap.max():.3f}", n_off])
    return _markdown(lines)


def disagreements(rows: pd.DataFrame) -> str:
    """Markdown: the rows that differ by more than both runs' sampling error allows, at 95%."""
    lines = [["Model", "Coupling", "Points", "Method", "Sensitivity", "Specificity", "F1"]]
    for _, row in rows[rows["disagrees"]].iterrows():
        coupling = "" if pd.isna(row["coupling"]) else f"{row['coupling']:g}"
        method = f"`{row['selector']}`, {row['estimator']}"
        pairs = (_pair(row, score) for score in _SCORES)
        lines.append([row["model"], coupling, row["n_samples"], method, *pairs])
    return _markdown(lines)


def page(rows: pd.DataFrame) -> str:
    """Markdown: the whole comparison."""
    return (
        f"# Zhang 2018, recomputed\n\n{summary(rows)}\n\nEach pair is the paper's / ours.\n\n"
        f"## Rows that disagree\n\n{disagreements(rows)}\n\n## F1\n\n{side_by_side(rows)}\n"
    )


def _pair(row: pd.Series, score: str) -> str:
    return f"{row[f'{score}_paper']:.3f} / {row[score]:.3f}"


def side_by_side(rows: pd.DataFrame) -> str:
    """Markdown: for each table, the paper's F1 and ours, one line a setting and estimator."""
    sections = []
    for (table, model), of_table in rows.groupby(["table", "model"]):
        of_table = of_table.assign(coupling=of_table["coupling"].map("{:g}".format))
        is_default = of_table["selector"] == CALIBRATED
        default = of_table[is_default].set_index(["coupling", "n_samples"])["f1"].to_dict()
        selectors = of_table.loc[~is_default, "selector"].unique()
        lines = [["Estimator", "Coupling", "Points", *(f"`{name}`" for name in selectors)]]
        lines[0] += [f"`{CALIBRATED}`"] * bool(default)
        for key, line in of_table[~is_default].groupby(["estimator", "coupling", "n_samples"]):
            pairs = [_pair(row, "f1") for _, row in line.iterrows()]
            lines.append([*key, *pairs, *([f"{default[key[1:]]:.3f}"] if default else [])])
        if (of_table["coupling"] == "nan").all():
            lines = [[first, *rest] for first, _, *rest in lines]
        sections.append(f"### Table {table}: Model {model}\n\n{_markdown(lines)}")
    return "\n\n".join(sections)


def _markdown(lines: list[list]) -> str:
    ruled = [lines[0], ["---"] * len(lines[0]), *lines[1:]]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in ruled)
