import re
from pathlib import Path

from conformance import functions

ROOT = Path(__file__).resolve().parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]


def test_the_list_of_functions_is_current():
    assert functions.PAGE.read_text(encoding="utf-8") == functions.page()


def test_links_between_pages_lead_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(
            r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")
        ):
            text = (page.parent / target if target else page).read_text(encoding="utf-8", errors="replace")
            headings = [
                re.sub(r"[^\w -]", "", line.lower()).replace(" ", "-")
                for line in re.findall(r"(?m)^#+ (.*)", text)
            ]
            assert not anchor or anchor in headings, (page.name, target, anchor)


def test_no_cell_of_a_table_is_a_paragraph():
    for page in PAGES:
        if page.name != "CHANGELOG.md":
            shown = re.sub(r"\]\([^)]*\)", "", page.read_text(encoding="utf-8"))
            for row in re.findall(r"(?m)^\|.*", shown):
                assert max(map(len, row.split(" | "))) <= 200, (page.name, row)


def test_the_readmes_figures_of_speed_are_those_of_the_speed_page():
    section = (ROOT / "README.md").read_text(encoding="utf-8").partition("## Speed")[2]
    quoted = dict(re.findall(r"(?m)^\| (All of posteriordb|The ten Stan programs).* (\d+) \|$", section))
    page = (ROOT / "docs/speed.md").read_text(encoding="utf-8")
    assert f"geometric mean is **{quoted['All of posteriordb']}**" in page
    assert f"| Geometric mean | | | **{quoted['The ten Stan programs']}** |" in page
