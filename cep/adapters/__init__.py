"""Messages to rows and rows to messages; docs/adapters.md is the manual."""

from cep.adapters.errors import MappingError, SettingError
from cep.adapters.input import InputMapping
from cep.adapters.misfits import Misfit
from cep.adapters.output import OutputMapping, Rejected
from cep.adapters.proposal.mappings import propose_mapping

__all__ = [
    "InputMapping",
    "MappingError",
    "Misfit",
    "OutputMapping",
    "Rejected",
    "SettingError",
    "propose_mapping",
]
