"""Random queries, each as text and as a description for the naive recomputation; and rows for them."""

import math

from tests.cep.ccl.naive import COLUMNS, SCHEMA, Event, Query, Source, Window, Written, aggregate

START, LAST_ROW, UNTIL = -10, 20, 40

_FLOATS = [1.0, 2.0, 2.0, 3.5, 0.1, 0.2, -7.25, 1e16, 1e-9, None]
_ODD_FLOATS = [math.nan, math.inf, -math.inf]
_AGGREGATES = {
    **{name: name + "({})" for name in ("COUNT", "SUM", "AVG", "MIN", "MAX", "STDDEV", "LAST", "INCREASE")},
    "COUNT DISTINCT": "COUNT(DISTINCT {})",
    "PERCENTILE": "PERCENTILE({}, 70)",
}


def events(random, query):
    floats = _FLOATS + _ODD_FLOATS * (random.random() < 0.3)
    most = 40 if len(query.sources) == 1 else 24
    last = random.choice([START + 3, START + 12, LAST_ROW])
    return [
        Event(
            random.randint(START, last),
            random.choice(query.inputs),
            random.choice(["a", "a", "a", "b", "b", None]),
            random.choice([1, 1, 2, 2, 3, None]),
            random.choice(floats),
        )
        for _ in range(random.randint(most // 3, most))
    ]


def _window(random, may_be_named):
    counts_rows = random.random() < 0.5
    per = random.choice([(), (), ("k",), ("g",), ("k", "g")])
    size = random.randint(1, 3 if counts_rows else 9)
    return Window(size, counts_rows, random.random() < 0.4, per, may_be_named and random.random() < 0.3)


def _column(alias, name):
    return Written(f"{alias}.{name}", lambda rows: getattr(rows[alias], name))


def _compared(left, operator, right):
    def compute(rows):
        one, other = left.compute(rows), right.compute(rows)
        return one is not None and other is not None and (one == other if operator == "=" else one < other)

    return Written(f"{left.text} {operator} {right.text}", compute)


def _constant(number):
    return Written(str(number), lambda rows: number)


def where(random, aliases):
    parts = []
    for _ in range(random.randint(0, len(aliases))):
        one, other, name = random.choice(aliases), random.choice(aliases), random.choice(COLUMNS)
        choices = [
            _compared(_column(one, name), "=", _column(other, name)),
            _compared(_column(one, "g"), random.choice("=<"), _column(other, "x")),
            _compared(_column(one, "x"), "<", _constant(3)),
        ]
        parts.append(random.choice(choices))
    if not parts:
        return None
    word, combine = random.choice([(" AND ", all)] * 4 + [(" OR ", any)])
    return Written(
        word.join(part.text for part in parts), lambda rows: combine(p.compute(rows) for p in parts)
    )


def _aggregate(name, column):
    return Written(
        _AGGREGATES[name].format(column.text), lambda group: aggregate(name, list(map(column.compute, group)))
    )


def _aggregates(is_single):
    return sorted(name for name in _AGGREGATES if is_single or name != "INCREASE")


def random_aggregate(random, aliases, is_single):
    return _aggregate(random.choice(_aggregates(is_single)), _column(random.choice(aliases), "x"))


def _single(random):
    return Query([Source("a", "A", _window(random, True) if random.random() < 0.9 else None)], [])


def _join(random):
    streams = [random.choice("ABC") for _ in range(random.choice([2, 2, 3]))]
    sources = [
        Source(alias, stream, _window(random, streams.count(stream) == 1))
        for alias, stream in zip("abc", streams, strict=False)
    ]
    if random.random() < 0.25:
        bare = random.randrange(len(sources))
        sources[bare] = sources[bare]._replace(window=None)
    return Query(sources, [])


def _pattern(random):
    sources = [
        Source(alias, random.choice("ABC"), is_absent=alias != "a" and random.random() < 0.4)
        for alias in "abcd"[: random.choice([1, 2, 2, 2, 3, 3, 3, 4])]
    ]
    # Each link is to the first source, so no equality is implied that the naive search would not test.
    on = [
        ("a", source.alias, name)
        for name in random.choice([(), ("k",), ("k",), ("k", "g")])
        for source in sources[1:]
        if random.random() < 0.8
    ]
    return Query(sources, [], within=random.randint(1, 8), is_once=random.random() < 0.5, on=on)


KINDS = {"single": _single, "join": _join, "pattern": _pattern}


def query(random, kind):
    made = KINDS[kind](random)
    aliases = [source.alias for source in made.sources if not source.is_absent]
    made.where = where(random, aliases)
    made.keys = [(random.choice(aliases), name) for name in random.choice([(), ("k",), ("g",), ("g", "k")])]
    made.is_aggregated = random.random() < (0.85 if kind == "single" else 0.5)
    if made.is_aggregated:
        size = Written("COUNT(*)", len)
        names = random.sample(_aggregates(kind == "single"), random.randint(0, 5))
        made.items = [size, *[_aggregate(name, _column(random.choice(aliases), "x")) for name in names]]
        tested = random.choice([size, _aggregate("MAX", _column(aliases[0], "g"))])
    else:
        made.items = [_column(alias, name) for alias in aliases for name in COLUMNS]
        tested = _column(aliases[-1], "g")
    if random.random() < 0.3:
        sides = random.sample([tested, _constant(2)], 2)
        made.having = _compared(sides[0], "<", sides[1])
    if mode := random.choice(["", "", "", "EVERY", "EVERY", "ALL EVERY", "FIRST WITHIN"]):
        made.output = mode, random.randint(1, 9), random.randint(0, 9) * mode.endswith("EVERY")
    return made


def _keep_text(window):
    size = f"{window.size} {'ROWS' if window.counts_rows else 'MICROSECONDS'}"
    size = "EVERY " + size if window.tumbles else size.replace("1 ROWS", "LAST")
    return f" KEEP {size}" + (f" PER {', '.join(window.per)}" if window.per else "")


def program(made, listed=None):
    """`listed` has the sources in another order for FROM."""
    named = {
        source.stream: source.window for source in made.sources if source.window and source.window.is_named
    }
    text = "".join(
        f"CREATE WINDOW {name} {SCHEMA}{_keep_text(named[name])};"
        if name in named
        else f"CREATE STREAM {name} {SCHEMA};"
        for name in made.inputs
    )
    keys = [f"{alias}.{name}" for alias, name in made.keys]
    text += "\nSELECT " + ", ".join(keys * made.is_aggregated + [item.text for item in made.items])
    text += " FROM " + ", ".join(
        f"{source.stream} AS {source.alias}"
        + (_keep_text(source.window) if source.window and not source.window.is_named else "")
        for source in listed or made.sources
    )
    if made.within:
        steps = ", ".join("!" * source.is_absent + source.alias for source in made.sources)
        text += f" MATCHING {'ONCE' * made.is_once} [{made.within} MICROSECONDS: {steps}]"
    clauses = {
        "ON": " AND ".join(f"{one}.{name} = {other}.{name}" for one, other, name in made.on),
        "WHERE": made.where and made.where.text,
        "GROUP BY": ", ".join(keys),
        "HAVING": made.having and made.having.text,
        "OUTPUT": made.output and "{} {} MICROSECONDS".format(*made.output),
        "OFFSET BY": made.output and made.output[2] and f"{made.output[2]} MICROSECONDS",
    }
    return text + "".join(f" {word} {clause}" for word, clause in clauses.items() if clause)
