"""The corpus, a walk over nodes, and generators of every tree that the grammar can express."""

from dataclasses import fields
from pathlib import Path

from hypothesis import strategies as st

from dmxlite.syntax import nodes as n
from dmxlite.syntax.script import RESERVED, split_script
from dmxlite.syntax.tables import dmx_parser

CORPUS_TEXT = Path(__file__).with_name("corpus.dmx").read_text(encoding="utf-8")
CORPUS = [piece.text for piece in split_script(CORPUS_TEXT)]
KEYWORDS = sorted(t.pattern.value for t in dmx_parser().terminals if t.pattern.value[0].isalpha())
CONTEXTUAL = [word for word in KEYWORDS if word not in RESERVED]


def children(value):
    parts = value if isinstance(value, tuple) else [getattr(value, f.name) for f in fields(value)]
    for part in parts:
        if isinstance(part, n.Node):
            yield part
        elif isinstance(part, tuple):
            yield from children(part)


def walk(node):
    yield node
    for child in children(node):
        yield from walk(child)


def some(elements, least=1, most=3):
    return st.lists(elements, min_size=least, max_size=most).map(tuple)


def maybe(strategy):
    return st.none() | strategy


def choice(*values):
    return st.sampled_from(values)


flags = st.booleans()
awkward_text = st.text("aZé9_$ .,;!-/*'\"[]@\n", max_size=5)
names = st.builds(
    n.Name, choice(*KEYWORDS, "GO").map(str.title) | choice("a", "$b") | awkward_text.filter(bool)
)
parameters = st.builds(n.Parameter, choice("p", "Select", "é1"))
numbers = parameters | st.builds(
    n.Literal, st.integers(-(2**63), 2**63 - 1) | st.floats(allow_nan=False, allow_infinity=False)
)
strings = parameters | st.builds(n.Literal, awkward_text)
values = numbers | strings | st.builds(n.Literal, choice(True, False, None))
references = st.builds(n.Reference, some(names))
kinds = choice("MODEL", "STRUCTURE")


def arithmetic(operands, operators):
    def chain(first, rest):
        return n.Arithmetic((first, *(each[1] for each in rest)), tuple(each[0] for each in rest))

    return st.builds(chain, operands, some(st.tuples(choice(*operators), operands), most=2))


def functions(inner):
    plain = names.filter(lambda name: "!" not in name.text)  # [a!b] names a library too.
    return st.one_of(
        st.builds(n.Function, plain, some(inner, least=0) | st.just((n.Star(),))),
        st.builds(n.Function, names, some(inner), library=names, distinct=flags),
    )


def singletons(inner):
    return st.builds(n.Singleton, some(some(st.builds(n.SelectItem, inner, maybe(names)))))


def selects(inner, other_tables=()):
    stars = st.builds(n.SelectItem, st.builds(n.Star, maybe(names)))
    return st.builds(
        n.Select,
        items=some(st.builds(n.SelectItem, inner, maybe(names)) | stars, most=2),
        table=st.one_of(
            st.builds(n.NamedTable, some(names), maybe(kinds), maybe(names)),
            st.builds(n.DerivedTable, functions(inner), maybe(names)),
            *other_tables,
        ),
        flattened=flags,
        distinct=flags,
        top=maybe(numbers),
        where=maybe(inner),
        group_by=some(inner, 0, 2),
        having=maybe(inner),
        order_by=some(st.builds(n.SortKey, inner, flags), 0, 2),
    )


def operations(inner):
    branches = some(st.builds(n.When, inner, inner), most=2)
    return st.one_of(
        st.builds(n.Signed, choice("+", "-"), inner),
        arithmetic(inner, "+-"),
        arithmetic(inner, "*/"),
        st.builds(n.Comparison, choice("=", "<>", "<", "<=", ">", ">="), inner, inner),
        st.builds(n.Logical, choice("AND", "OR"), some(inner, least=2)),
        st.builds(n.Not, inner),
        st.builds(n.IsNull, inner),
        st.builds(n.In, inner, some(inner)),
        st.builds(n.Between, inner, inner, inner),
        st.builds(n.Like, inner, inner),
        st.builds(n.Case, maybe(inner), branches, maybe(inner)),
        functions(inner),
    )


leaves = values | references
subqueries = selects(leaves) | singletons(leaves)
operands = leaves | subqueries | st.builds(n.Exists, references | selects(leaves))
shallow = leaves | operations(leaves)
expressions = st.one_of(operands, operations(operands), operations(operations(shallow)))

select_items = st.builds(n.SelectItem, expressions)

source_options = st.builds(n.SourceOption, names, some(values))
plain_sources = st.one_of(
    parameters,
    st.builds(n.OpenQuery, names, strings, some(source_options, least=0)),
    st.builds(n.OpenRowset, strings, strings, strings, some(source_options, least=0)),
    subqueries,
    st.builds(n.Call, some(names), some(leaves, least=0)),
)
shape_children = some(st.builds(n.ShapeChild, plain_sources, names, names, names), most=2)
shapes = st.builds(n.Shape, plain_sources, shape_children)
sources = plain_sources | shapes | st.builds(n.Shape, shapes, shape_children)
calls = st.builds(n.Call, some(names), some(shallow | sources, least=0))
queries = selects(
    shallow | subqueries,
    other_tables=[
        st.builds(n.DerivedTable, selects(leaves), maybe(names)),
        st.builds(n.PredictionJoin, names, sources, flags, maybe(names), maybe(shallow)),
    ],
)


def modifiers(*words):
    return st.builds(n.Modifier, choice(*words))


table_modifiers = modifiers("NOT NULL", "MODEL_EXISTENCE_ONLY", "PREDICT", "PREDICT_ONLY")
use_modifiers = table_modifiers | modifiers("KEY", "KEY TIME", "KEY SEQUENCE", "REGRESSOR")
column_modifiers = st.one_of(
    use_modifiers,
    modifiers("DISCRETE", "CONTINUOUS", "DISCRETIZED", "CYCLICAL", "LOG_NORMAL", "SUPPORT"),
    st.builds(n.Modifier, choice("RELATED TO", "PROBABILITY"), column=names),
    st.builds(n.Modifier, st.just("DISCRETIZED"), method=names, buckets=maybe(numbers)),
)
data_types = choice("LONG", "DOUBLE", "TEXT", "DATE", "BOOLEAN")
scalar_columns = st.builds(n.ColumnDefinition, names, data_types, some(column_modifiers, 0))
table_columns = st.builds(
    n.ColumnDefinition, names, st.just("TABLE"), some(table_modifiers, 0), some(scalar_columns)
)
definitions = some(scalar_columns | table_columns)
scalar_uses = st.builds(n.ColumnUse, names, maybe(names), some(use_modifiers, 0))
table_uses = st.builds(
    n.ColumnUse, names, maybe(names), some(use_modifiers, 0), some(scalar_uses), maybe(shallow)
)
percent = st.builds(n.Limit, numbers, st.just("PERCENT"))
cases = st.builds(n.Limit, numbers, st.just("CASES"))
limits = st.tuples(percent | cases) | st.tuples(percent, cases) | st.tuples(cases, percent)
holdouts = st.builds(n.Holdout, limits, st.just(()) | limits, maybe(numbers))
usings = st.builds(n.Using, names, some(st.builds(n.Setting, names, values), 0))
bound = st.builds(n.InsertColumn, maybe(names))
insert_columns = some(bound | st.builds(n.InsertColumn, names, some(bound)))
objects = some(st.builds(n.MiningObject, kinds, names))
uses = some(scalar_uses | table_uses, 0)

statements = st.one_of(
    queries,
    singletons(shallow),
    calls,
    st.builds(n.CreateStructure, names, definitions, maybe(holdouts), flags, flags),
    st.builds(n.CreateModel, names, definitions, usings, flags, flags, flags, maybe(holdouts)),
    st.builds(n.CreateModelFromPmml, names, strings, flags, flags),
    st.builds(n.CreateDataSource, names, strings, flags, some(source_options, 0)),
    st.builds(n.AddModel, names, names, uses, usings, flags, maybe(shallow), flags),
    st.builds(n.SelectInto, names, usings, names, flags, maybe(shallow)),
    st.builds(n.Insert, names, maybe(kinds), maybe(names), or_replace=flags),
    st.builds(
        n.Insert,
        names,
        maybe(kinds),
        maybe(names),
        insert_columns,
        sources,
        flags,
        options=some(source_options, 0),
    ),
    st.builds(n.Delete, names, maybe(kinds), maybe(names)),
    st.builds(n.Drop, kinds | st.just("SOURCE"), names, flags),
    st.builds(n.Update, names, names, names, shallow, maybe(shallow)),
    st.builds(n.Rename, kinds, names, names),
    st.builds(n.Export, objects, strings, flags, maybe(strings), choice(None, "PMML")),
    st.builds(n.Export, objects, strings, flags, maybe(strings), st.just("SQL"), strings),
    st.builds(n.Import, strings, maybe(strings)),
    st.builds(
        n.Copy, queries | calls, strings | references, choice(None, "OVERWRITE", "APPEND"), flags
    ),
    st.builds(n.Use, names),
)
