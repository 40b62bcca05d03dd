"""Read a <TreeModel>.

Its predicates become conditions, which like them can be true, false or unknown.
"""

from collections.abc import Iterator, Mapping
from xml.etree.ElementTree import Element

from dmxlite.algorithms.forms.expressions import (
    COMPARISONS,
    Apply,
    Expression,
    IsIn,
    Operator,
    truth,
)
from dmxlite.algorithms.forms.scorings import (
    NOWHERE,
    Estimate,
    Route,
    Scoring,
    Shares,
    Sum,
    TreeForm,
    TreeNode,
)
from dmxlite.interop.pmml.read.elements import (
    array,
    attribute,
    children,
    count,
    fault,
    find_extension,
    literal,
    number,
    only,
    option,
    refusal,
)
from dmxlite.interop.pmml.read.fields import Fields
from dmxlite.interop.pmml.read.functions import COMPARED, compared
from dmxlite.interop.pmml.read.targets import MODEL_PARTS, PmmlTarget

PREDICATES = "True", "False", "SimplePredicate", "SimpleSetPredicate", "CompoundPredicate"
_WORDS = {
    "equal": "=",
    "notEqual": "not =",
    "lessThan": "<",
    "lessOrEqual": "<=",
    "greaterThan": ">",
    "greaterOrEqual": ">=",
    "isMissing": "= Missing",
    "isNotMissing": "not = Missing",
    "isIn": "in",
    "isNotIn": "not in",
}
_IF_UNKNOWN = "none", "lastPrediction", "nullPrediction", "defaultChild"
_IF_NONE_TRUE = "returnNullPrediction", "returnLastPrediction"


def read_tree(model: Element, fields: Fields) -> Scoring:
    """Read a <TreeModel>, numbering its nodes depth first."""
    children(model, [*MODEL_PARTS, "Node"])
    root, target = only(model, ["Node"]), PmmlTarget(model, fields)
    numbers = {node: position for position, node in enumerate(_depth_first(root))}
    if not target.is_number:
        target.learn((text for node in numbers for text in _categories(node)), with_declared=True)
    if (entry := condition_of(only(root, PREDICATES), fields)) is not True:
        fields.requirements.append(entry)
    nodes = tuple(
        TreeNode(
            _estimate(node, target) if target.is_number else _shares(node, model, target),
            _routes(node, numbers, model, fields),
            count(node, "recordCount", 0.0),
            caption=caption_of(only(node, PREDICATES)),
        )
        for node in numbers
    )
    if not any((tree := TreeForm(nodes)).ends()):
        raise refusal("a tree in which no leaf has a score")
    overall = nodes[0].outcome
    counts = overall.counts if isinstance(overall, Shares) else (nodes[0].support,)
    return target.scoring(tree, (max(0.0, nodes[0].support - sum(counts)), *counts))


def _depth_first(root: Element) -> Iterator[Element]:
    waiting = [root]
    while waiting:
        yield (node := waiting.pop())
        children(node, [*PREDICATES, "ScoreDistribution", "Node"])
        waiting += reversed(node.findall("Node"))


def _categories(node: Element) -> Iterator[str]:
    yield from (attribute(row, "value") for row in node.findall("ScoreDistribution"))
    if score := node.get("score"):
        yield score


def _routes(
    node: Element, numbers: Mapping[Element, int], model: Element, fields: Fields
) -> tuple[Route, ...]:
    """Return a node's ways onward, in the order that a case tries them."""
    strategy = option(model, "missingValueStrategy", _IF_UNKNOWN, "none")
    if_none = option(model, "noTrueChildStrategy", _IF_NONE_TRUE, "returnNullPrediction")
    if not (below := node.findall("Node")):
        return ()
    by_id = {child.get("id", ""): numbers[child] for child in below if "id" in child.attrib}
    default = by_id.get(node.get("defaultChild", ""), NOWHERE)
    if_unknown = {"lastPrediction": numbers[node], "defaultChild": default}.get(strategy, NOWHERE)
    routes = []
    for child in below:
        condition = condition_of(only(child, PREDICATES), fields)
        routes.append(Route(condition, numbers[child]))
        if strategy != "none" and (is_unknown := unknown(condition)) is not False:
            routes.append(Route(is_unknown, if_unknown))
    if if_none == "returnNullPrediction":
        routes.append(Route(True, NOWHERE))
    return tuple(dict.fromkeys(routes))


def _estimate(node: Element, target: PmmlTarget) -> Estimate | None:
    return target.estimate(Sum(number(node, "score")), node) if node.get("score") else None


def _shares(node: Element, model: Element, target: PmmlTarget) -> Shares | None:
    """Read a node's distribution. Its score is its prediction, whatever the distribution says."""
    rows = node.findall("ScoreDistribution")
    measure = "probability" if find_extension(model, "probabilities") is None else "confidence"
    is_stated = all(measure in row.attrib for row in rows)
    counts, shares = [0.0] * (target.state_count + 1), [0.0] * (target.state_count + 1)
    for row in rows:
        state = target.state(attribute(row, "value"))
        counts[state] += count(row, "recordCount", 0.0)
        shares[state] += count(row, measure if is_stated else "recordCount")
    state = target.state(score) if (score := node.get("score")) else 0
    if not any(shares):
        shares[state] = 1.0
    if not any(shares[1:]):
        return None
    total = 1.0 if is_stated and measure == "confidence" else sum(shares)
    state = state or shares.index(max(shares[1:]), 1)
    return Shares(state, tuple(share / total for share in shares[1:]), tuple(counts[1:]))


def condition_of(predicate: Element, fields: Fields) -> Expression:
    """Read a predicate as a condition."""
    match predicate.tag:
        case "SimplePredicate":
            return _simple(predicate, fields)
        case "SimpleSetPredicate":
            subject, keys = fields.matching(attribute(predicate, "field"), array(predicate))
            test = IsIn(subject, keys) if keys else False
            is_in = option(predicate, "booleanOperator", ("isIn", "isNotIn")) == "isIn"
            return test if is_in else Operator.NOT(test)
        case "CompoundPredicate":
            return _compound(predicate, fields)
    return predicate.tag == "True"


def unknown(condition: Expression) -> Expression:
    """Return the condition that `condition` is neither true nor false."""
    match condition:
        case bool() | Apply(Operator.IS_MISSING | Operator.IS_PRESENT):
            return False
        case Apply(Operator.NOT, (inner,)):
            return unknown(inner)
        case IsIn(subject):
            return Operator.IS_MISSING(subject)
        case Apply(operator, (subject, _)) if operator in COMPARISONS:
            return Operator.IS_MISSING(subject)
    return Operator.IS_MISSING(truth(condition))


def caption_of(predicate: Element) -> str:
    """Caption a predicate that `condition_of` has read. A surrogate shows its first choice."""
    operator = predicate.get("operator") or predicate.get("booleanOperator", "")
    match predicate.tag:
        case "SimplePredicate":
            return (
                f"{predicate.get('field')} {_WORDS[operator]} {predicate.get('value', '')}".strip()
            )
        case "SimpleSetPredicate":
            return f"{predicate.get('field')} {_WORDS[operator]} ({', '.join(array(predicate))})"
        case "CompoundPredicate":
            parts = [caption_of(part) for part in children(predicate, PREDICATES)]
            return parts[0] if operator == "surrogate" else f" {operator} ".join(parts)
    return "Otherwise" if predicate.tag == "True" else "Never"


def _simple(predicate: Element, fields: Fields) -> Expression:
    name = attribute(predicate, "field")
    operator = option(predicate, "operator", {*COMPARED, "isMissing", "isNotMissing"})
    value = fields.value(name)
    if operator not in COMPARED:
        return Operator(operator)(value.expression)
    text = attribute(predicate, "value")
    if operator in ("equal", "notEqual"):
        return compared(operator, IsIn(*fields.matching(name, [text])))
    subject = value.as_number(f"a {operator} comparison of {name!r}")
    return Operator(operator)(subject, literal(text, value.kind))


def _compound(predicate: Element, fields: Fields) -> Expression:
    operator = option(predicate, "booleanOperator", ("and", "or", "surrogate"))
    with fields.nested():
        parts = [condition_of(part, fields) for part in children(predicate, PREDICATES)]
    if not parts:
        raise fault("<CompoundPredicate> is empty")
    if operator == "surrogate":
        return Operator.EQUAL(Operator.COALESCE(*map(truth, parts)), 1.0)
    return Operator(operator)(*parts)
