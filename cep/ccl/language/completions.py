"""What the query editor offers for completion."""

from cep.ccl.plans.aggregates import AGGREGATES
from cep.ccl.plans.scope import ROW_TIME, TIME_FUNCTION
from cep.expressions import Word, vocabulary

_STREAM = "CREATE INPUT STREAM Calls SCHEMA (id STRING)"
_INSERT = "INSERT INTO Slow SELECT * FROM Calls"
_PATTERN = "MATCHING ONCE [5 SECONDS: q, !r] ON q.id = r.id"
_TICKS = "OUTPUT ALL EVERY 1 MINUTE OFFSET BY 5 SECONDS"
_FIRST = "OUTPUT FIRST WITHIN 1 MINUTE"
_KEYWORDS = (
    ("CREATE", _STREAM, "Declares a stream or a window"),
    ("INPUT", _STREAM, "Marks a stream that is fed from outside"),
    ("STREAM", _STREAM, "A sequence of rows"),
    ("WINDOW", "CREATE WINDOW Latest SCHEMA (id STRING) KEEP LAST PER id", "A stream with its own KEEP"),
    ("SCHEMA", _STREAM, "Lists the columns and their types"),
    ("INSERT", _INSERT, "Sends the results to a stream"),
    ("INTO", _INSERT, "Names the stream that takes the results"),
    ("SELECT", "SELECT id, ms FROM Calls", "Lists the columns of the results"),
    ("FROM", "FROM Calls AS c", "Lists the sources"),
    ("AS", "SELECT COUNT(*) AS n", "Names a column or a source, or the type of a CAST"),
    ("KEEP", "KEEP 10 SECONDS", "Gives a source a window"),
    ("EVERY", "KEEP EVERY 1 MINUTE", "Empties a window, or gives output, at each boundary"),
    ("ROWS", "KEEP 100 ROWS", "Measures a window in rows"),
    ("PER", "KEEP LAST PER id", "Keeps rows for each value of these columns"),
    ("MATCHING", _PATTERN, "Looks for a sequence of rows, in which ! marks an absence"),
    ("ONCE", _PATTERN, "Lets a row take part in one match only"),
    ("ON", _PATTERN, "Splits the search for a pattern by key"),
    ("WHERE", "WHERE ms > 250", "Passes the rows for which a condition is true"),
    ("GROUP", "GROUP BY service", "Aggregates each value of these columns apart"),
    ("BY", "GROUP BY service", "Follows GROUP or OFFSET"),
    ("HAVING", "HAVING COUNT(*) > 10", "Passes the results for which a condition is true"),
    ("DISTINCT", "COUNT(DISTINCT id)", "Counts each value once"),
    ("OUTPUT", "OUTPUT EVERY 1 SECOND", "Says when results are given"),
    ("ALL", _TICKS, "Gives every group at each tick, changed or not"),
    ("OFFSET", _TICKS, "Moves the ticks"),
    ("FIRST", _FIRST, "Passes one row of a group, and then mutes it"),
    ("WITHIN", _FIRST, "Says how long a group is muted"),
)


def ccl_vocabulary() -> list[Word]:
    own = [
        *(Word(name, "keyword", signature, description) for name, signature, description in _KEYWORDS),
        *(Word(name, "function", *texts) for name, texts in AGGREGATES.items()),
        Word(ROW_TIME.name, "variable", ROW_TIME.name, "The row's time"),
        Word(TIME_FUNCTION, "function", f"{TIME_FUNCTION}(source)", "The time of one source's row"),
    ]
    names = {word.name for word in own}
    return own + [word for word in vocabulary() if word.kind != "variable" and word.name not in names]
