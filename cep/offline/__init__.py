"""Runs a program's last SELECT over files of rows; docs/query-command.md is the manual."""

from cep.offline.run import InputFile, run_offline

__all__ = ["InputFile", "run_offline"]
