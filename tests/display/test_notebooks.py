import re
from pathlib import Path

import nbformat
import pytest

NOTEBOOKS = Path(__file__).parents[2] / "notebooks"

# For each notebook, a last cell that holds it to what its text says.
CLAIMS = {
    "1-quick-start": """
means = dict(zip(importance.names, importance.importances_mean))
assert abs(means["tape"]) < 0.01 and means["posted"] > 0.1, means
friday, saturday = regressor.predict(parcel)
assert 15 < saturday - friday < 25, (friday, saturday)
assert client.status == "closed"
""",
    "2-logic-gates": """
truth = {"AND": [0, 0, 0, 1], "NAND": [1, 1, 1, 0], "OR": [0, 1, 1, 1], "XOR": [0, 1, 1, 0]}
assert {name: column.tolist() for name, column in table.items()} == truth
assert abs(learned.apply(bits)[:, 0] - truth["XOR"]).max() < 0.1
assert logistic.score(X, y) < 0.7 and hidden.score(X, y) > 0.97
""",
    "3-larger-than-memory": """
assert len(victims) == 1 and client.status == "closed" and not folder.exists()
""",
}


@pytest.mark.parametrize("name", CLAIMS)
def test_the_notebook_runs_and_tells_the_truth(execute, tmp_path, name):
    notebook = nbformat.read(NOTEBOOKS / f"{name}.ipynb", as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells), "Commit it without outputs."
    notebook.cells.append(nbformat.v4.new_code_cell(CLAIMS[name]))
    outputs = [output for cell in execute(notebook) for output in cell.outputs]
    html = "".join(output.get("data", {}).get("text/html", "") for output in outputs)
    assert "<b>Done</b>" in html or "<b>Stopped early</b>" in html
    assert ('<a href="http://127.0.0.1:' in html) == (name != "2-logic-gates")
    if name == "3-larger-than-memory":
        printed = "".join(output.get("text", "") for output in outputs)
        assert float(re.search(r"all the same: ([\d.]+)%", printed)[1]) > 95
    assert not list(tmp_path.iterdir())
