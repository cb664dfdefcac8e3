#!/usr/bin/env python
"""Runs Busboard's own commands, and Django's for any other name."""

import sys

from portal.cli import command_names, main
from portal.core.installation import use_django_settings

if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] in command_names() or sys.argv[1].startswith("-"):
        main()
    else:
        from django.core.management import execute_from_command_line

        use_django_settings()
        execute_from_command_line()
