"""The examples in the README and the docs run as they are written."""

import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from daskmlp.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|console)\n(.*?)^```", re.DOTALL | re.MULTILINE)
# The Kubernetes guide needs a cluster, and `make test-kubernetes` runs it.
RUNNABLE = [p for p in PAGES if p.name != "kubernetes.md" and BLOCK.search(p.read_text("utf-8"))]


@pytest.fixture
def customers(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "id": [f"{number:05d}" for number in range(400)],
            "plan": rng.choice(["basic", "plus"], 400),
            "spend": rng.gamma(2, 30, 400).round(2),
            "joined": pd.date_range("2023-01-01", periods=400, freq="2D"),
        }
    )
    table.assign(churned=np.where(table.spend < 40, "yes", "no")).to_csv(
        "customers.csv", index=False
    )


@pytest.mark.parametrize("page", RUNNABLE, ids=lambda page: page.name)
@pytest.mark.usefixtures("customers")
def test_examples_run(page):
    names = {}
    for language, code in BLOCK.findall(page.read_text("utf-8")):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
            continue
        for line in re.findall(r"^\$ daskmlp (.*)", code, re.MULTILINE):
            result = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
            assert result.exit_code == 0, f"{line}\n{result.output}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
