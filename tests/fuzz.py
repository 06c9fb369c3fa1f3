"""Fuzzes one parser: `python -m tests.fuzz NAME -max_total_time=20`. It needs atheris, which is not a dependency."""

import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["slicewright", "dateutil", "yaml"]):
    from tests.support.parsers import PARSERS, accepts


def main(name, *options):
    encoding = "latin-1" if name == "framing" else "utf-8"
    with tempfile.TemporaryDirectory() as corpus:
        for number, text in enumerate(PARSERS[name].examples):
            Path(corpus, str(number)).write_bytes(text.encode(encoding))
        arguments = [name, corpus, "-timeout=5", *options]
        atheris.Setup(arguments, lambda data: accepts(name, data.decode(encoding, "surrogateescape")))
        atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
