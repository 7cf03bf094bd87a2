import nbclient
import pytest


@pytest.fixture
def execute(tmp_path):
    """Run a notebook in a real kernel, in an empty folder, and return its code cells."""

    def run(notebook):
        resources = {"metadata": {"path": str(tmp_path)}}
        nbclient.NotebookClient(notebook, timeout=200, resources=resources).execute()
        return [cell for cell in notebook.cells if cell.cell_type == "code"]

    return run
