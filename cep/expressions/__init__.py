"""The expression language of filters, columns and queries; docs/expressions.md is its manual.

Text becomes a tree (parser, builder), and the tree becomes closures (compiler). The compiler is told
how a path or a $variable is read, so the same language runs over messages and over any other row.
"""

from cep.expressions.errors import ExpressionError
from cep.expressions.language.completions import Word, vocabulary
from cep.expressions.messages import MessageExpression
from cep.expressions.paths import path_text
from cep.expressions.values import Value, value_text

__all__ = ["ExpressionError", "MessageExpression", "Value", "Word", "path_text", "value_text", "vocabulary"]
