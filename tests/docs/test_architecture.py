import re

from .pages import ROOT

PACKAGES = ("schemas/ric_schemas", "ric", "e2sim", "a1", "apps/ric_apps", "tools/riclab")


def test_the_page_lists_exactly_the_packages_of_the_tree():
    files = ((top, file) for top in map(ROOT.joinpath, PACKAGES) for file in top.rglob("__init__.py"))
    in_tree = {".".join(file.parent.relative_to(top.parent).parts) for top, file in files}
    table = (ROOT / "docs" / "architecture.md").read_text().partition("| Package | Job |")[2].partition("\n\n")[0]
    listed = {name for row in table.splitlines()[2:] for name in re.findall(r"`(.+?)`", row.split("|")[1])}
    assert listed == in_tree
