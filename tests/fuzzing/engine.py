"""Runs one target under atheris: `python -m tests.fuzzing.engine AREA TARGET FOLDER [LIBFUZZER OPTION...]`."""

import sys
from pathlib import Path

import atheris
from django.core.management import call_command

from tests.fuzzing.targets import targets_of

area, name, folder, *options = sys.argv[1:]
with atheris.instrument_imports(include=["bus", "cep", "portal"]):
    target, seeds = targets_of(area)[name]
if area == "configuration":
    call_command("migrate", verbosity=0)
corpus = Path(folder, name)
corpus.mkdir(parents=True, exist_ok=True)
for number, seed in enumerate(seeds()):
    (corpus / f"seed-{number}").write_bytes(seed)
atheris.Setup([name, str(corpus), f"-artifact_prefix={corpus}-", *options], target)
atheris.Fuzz()
