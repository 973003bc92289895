"""The installed package, its build and its documentation."""

import importlib.metadata
import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"^```python\n(.*?)^```$", re.MULTILINE | re.DOTALL)
PAGES = [page for page in (ROOT / "README.md", *ROOT.glob("docs/**/*.md")) if BLOCK.search(page.read_text(encoding="utf-8"))]


def test_the_pages_are_found():
    assert {"README.md", "python.md"} <= {page.name for page in PAGES}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_snippets_print_their_comments(page, capsys, tmp_path):
    code = "".join(BLOCK.findall(page.read_text(encoding="utf-8")))
    (tmp_path / "page.py").write_text(code, encoding="utf-8")
    runpy.run_path(str(tmp_path / "page.py"))
    assert capsys.readouterr().out.splitlines() == re.findall(r"^print\(.*# (.*)$", code, re.MULTILINE)


def test_the_wheel_has_types_and_licences():
    files = {re.sub(r"^.*\.dist-info/", "", str(path)) for path in importlib.metadata.files("pytfx")}
    assert {"pytfx/py.typed", "licenses/LICENSE", "licenses/go/LICENSE", "licenses/gonum.org/v1/gonum/LICENSE"} <= files
    assert [re.match(r"\w+", requirement)[0] for requirement in importlib.metadata.requires("pytfx")] == ["numpy"]


@pytest.mark.parametrize(
    ("go", "python"),
    [
        ("v1.2.3", "1.2.3"),
        ("v1.2.3+dirty", "1.2.3+dirty"),
        ("v1.2.3-rc.1", "1.2.3.dev0"),
        ("v1.2.4-0.20260102030405-0123456789ab+dirty", "1.2.4.dev20260102030405+g0123456789ab.dirty"),
        ("(devel)", "0.0.0.dev0"),
    ],
)
def test_versions(go, python):
    backend = runpy.run_path(str(ROOT / "python/backend.py"))
    assert backend["python_version"](f"\tpath\tx/cmd\n\tmod\tx\t{go}\t\n") == python
