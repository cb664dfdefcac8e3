"""What is fuzzed. A target takes any bytes, and raises only if it has found a mistake."""

import os
from importlib import import_module

# Instrumenting all of them would cost each run ten seconds, so they are loaded by name.
AREAS = ("rendezvous", "formats", "languages", "configuration")


def targets_of(area):
    """For each name, the target and a function that gives its seeds."""
    if area == "configuration":
        import django

        os.environ["DJANGO_SETTINGS_MODULE"] = "tests.support.settings"
        django.setup()
    return import_module(f"tests.fuzzing.{area}").TARGETS
