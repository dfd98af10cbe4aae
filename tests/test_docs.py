import re
from pathlib import Path

import pytest

import tetoolkit as te
from tests.panels.conftest import close_panels  # noqa: F401

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
TEXTS = {
    page.relative_to(ROOT).as_posix(): page.read_text("utf-8") for page in PAGES if page.exists()
}
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.S | re.M)


@pytest.mark.filterwarnings("ignore::tetoolkit.DataWarning")
@pytest.mark.parametrize("page", [page for page, text in TEXTS.items() if EXAMPLE.search(text)])
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": __name__}
    for example in EXAMPLE.finditer(TEXTS[page]):
        lines_before = "\n" * TEXTS[page].count("\n", 0, example.start(1))
        source = re.sub(r"n_realizations=\d+", "n_realizations=2", example[1])  # more only repeat
        try:
            exec(compile(lines_before + source, ROOT / page, "exec"), names)
        except te.datasets.UnavailableError as error:
            pytest.skip(str(error))


def test_the_api_page_names_everything_public():
    named = set(re.findall(r"`te\.(\w+)`", TEXTS["docs/api.md"]))
    assert named == set(te.__all__) - {"__version__"}


@pytest.mark.parametrize("page", TEXTS)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([\w./-]*)#?([\w-]*)\)", TEXTS[page]):
        target = (ROOT / page).parent / path if path else ROOT / page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
