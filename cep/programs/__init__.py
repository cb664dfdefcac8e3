"""The part of programs that needs expressions: filters, conditions and mappings."""

from cep.programs.builder import build

__all__ = ["build"]
