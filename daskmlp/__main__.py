"""``python -m daskmlp``, the same as the ``daskmlp`` command."""

from daskmlp.cli import main

if __name__ == "__main__":
    main(prog_name="daskmlp")
