"""Messages to rows and rows to messages; docs/adapters.md is the manual."""

from cep.adapters.errors import MappingError
from cep.adapters.input import InputMapping
from cep.adapters.misfits import Misfit
from cep.adapters.output import OutputMapping, Rejected
from cep.adapters.proposal import ProposedColumn, propose_columns

__all__ = [
    "InputMapping",
    "MappingError",
    "Misfit",
    "OutputMapping",
    "ProposedColumn",
    "Rejected",
    "propose_columns",
]
