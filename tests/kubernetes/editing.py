"""Edits to a copy of the manifests."""


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


def add_arguments(job, *arguments):
    last = "    - --worker-timeout=600\n"
    edit(job / "settings.yaml", last, last + "".join(f"    - {word}\n" for word in arguments))


def rename(job, prefix):
    """Give a job a new prefix, and return its name."""
    path = job / "kustomization.yaml"
    (line,) = [line for line in path.read_text().splitlines() if line.startswith("namePrefix:")]
    edit(path, line, f"namePrefix: {prefix}-")
    return f"{prefix}-mlp"
