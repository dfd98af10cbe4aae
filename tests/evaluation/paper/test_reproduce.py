from dataclasses import replace

import pandas as pd
import pytest

from tetoolkit.cli import main
from tetoolkit.evaluation.paper import tables
from tetoolkit.evaluation.paper.studies import STUDIES


def test_the_packaged_tables_are_the_reference(shared):
    reference = pd.read_csv(shared / "reference" / "zhang2018_tables.csv")
    pd.testing.assert_frame_equal(tables.published(), reference)


def test_the_studies_cover_every_figure():
    numbers = [n for s in STUDIES.values() for n in (s.matrix_figure, s.roc_figure) if n]
    assert sorted(numbers) == list(range(1, 14))


def test_runs_add_up_in_one_folder(tmp_path, capsys):
    common = [
        "reproduce",
        "--out",
        str(tmp_path),
        "--realizations",
        "1",
        "--workers",
        "1",
        "--models",
    ]
    assert main([*common, "A", "--calibrated"]) == 0
    assert main([*common, "F", "--estimators", "binning"]) == 0
    assert "| 6 | F | 27 |" in capsys.readouterr().out
    (folder,) = tmp_path.iterdir()
    rows = pd.read_csv(folder / "tables.csv")
    assert (len(rows), rows["f1_paper"].count()) == (9 + 3 + 27, 9 + 27)
    assert "`calibrated`" in (folder / "tables.md").read_text()
    pages = sorted(path.name for path in folder.glob("*.html"))
    assert pages == ["figure01.html", "figure02.html", "figure12.html"]


def test_rows_that_the_paper_lacks_are_refused(tmp_path, capsys):
    assert main(["reproduce", "--out", str(tmp_path), "--models", "A", "--estimators", "knn"]) == 2
    assert "no such rows" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "estimator", "grid"),
    [
        ("B", "linear", {"n_samples": [256]}),
        ("F", "binning", {"n_samples": [1024], "coupling": [0.1]}),
    ],
)
def test_rows_match_the_paper(name, estimator, grid, tmp_path):
    study = replace(STUDIES[name], grid=grid)
    rows = tables.compare([(study, study.run(estimator, tmp_path, n_realizations=12, workers=1))])
    assert rows["f1_difference"].abs().mean() < 0.05
