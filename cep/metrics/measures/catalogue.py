"""All metric functions, by name."""

import re
from functools import cache
from importlib.metadata import entry_points
from typing import NamedTuple

from cep.ccl.errors import unknown
from cep.metrics.measures.custom import describe
from cep.metrics.measures.functions import BUILT_IN, Function, percentile_function
from cep.metrics.schema import SchemaError

ENTRY_POINTS = "busboard.metric_functions"


class Catalogue(NamedTuple):
    functions: dict[str, Function]
    # Why each installed function that is missing could not be loaded.
    broken: list[str]


@cache
def catalogue() -> Catalogue:
    found = Catalogue({function.name: function for function in BUILT_IN}, [])
    for point in entry_points(group=ENTRY_POINTS):
        try:
            function = describe(point.load())
            if function.name in found.functions or function.name.startswith("System."):
                raise ValueError(f"the name {function.name} is taken")
        except Exception as error:
            found.broken.append(f"{point.value} cannot be loaded: {error}")
        else:
            found.functions[function.name] = function
    return found


def function_named(name: str) -> Function:
    """Letter case does not matter, and neither does `System.`. TP999 is the 99.9th percentile."""
    functions, broken = catalogue()
    for known in functions.values():
        if name.lower() in (known.name.lower(), known.name.lower().removeprefix("system.")):
            return known
    if found := re.fullmatch(r"(?:system\.)?tp(100|[0-9]{1,2})[._]?([0-9]{0,4})", name.lower()):
        percent = float(f"{found[1]}.{found[2]}")
        if percent <= 100:
            return percentile_function(f"System.TP{percent:g}", percent)
    raise SchemaError("; ".join([unknown("function", name, functions), *broken]))
