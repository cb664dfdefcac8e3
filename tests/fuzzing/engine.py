"""Runs one target under atheris: `python -m tests.fuzzing.engine TARGET FOLDER [LIBFUZZER OPTION...]`."""

import sys
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["bus"]):
    from tests.fuzzing.targets import TARGETS

name, folder, *options = sys.argv[1:]
target, seeds = TARGETS[name]
corpus = Path(folder, name)
corpus.mkdir(parents=True, exist_ok=True)
for number, seed in enumerate(seeds()):
    (corpus / f"seed-{number}").write_bytes(seed)
atheris.Setup([name, str(corpus), f"-artifact_prefix={corpus}-", *options], target)
atheris.Fuzz()
