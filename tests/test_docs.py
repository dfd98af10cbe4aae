import re
from pathlib import Path

import pytest

import tetoolkit as te

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


@pytest.mark.parametrize(
    "page", ["README.md", "docs/guide/getting-started.md", "docs/extending.md"]
)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": __name__}
    exec("\n".join(re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.S)), names)
    assert "truth" in names["sim"]


def test_the_api_page_names_everything_public():
    named = set(re.findall(r"`te\.(\w+)`", (ROOT / "docs/api.md").read_text()))
    assert named == set(te.__all__) - {"__version__"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([\w./-]*)#?([\w-]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
