import pytest

from cep.expressions.compiler import compile_tree
from cep.expressions.language.parser import parse
from cep.expressions.paths import follow


@pytest.fixture(scope="session")
def compiled():
    """Compiles an expression over rows that are plain dicts."""
    return lambda text: compile_tree(parse(text), lambda node: lambda row: follow(row, node.parts))
