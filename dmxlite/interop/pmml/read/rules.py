"""<AssociationModel>."""

from collections.abc import Mapping
from typing import TypeVar
from xml.etree.ElementTree import Element

from dmxlite.algorithms.forms.scorings import Rule, RuleSet
from dmxlite.cases.schema import state_key
from dmxlite.interop.pmml.read.elements import (
    DATA_TYPES,
    attribute,
    children,
    count,
    fault,
    forbid,
    key,
    kind_of,
    note,
    noted_numbers,
    only,
    refusal,
)
from dmxlite.interop.pmml.read.fields import by_name
from dmxlite.limits import MOST_PMML_ITEMS

_Found = TypeVar("_Found")
_MOST_CASES = 2**53


def read_baskets(model: Element, declared: Mapping[str, Element]) -> RuleSet:
    children(model, ["MiningSchema", "Output", "Item", "Itemset", "AssociationRule"])
    if not 1 <= (case_count := int(count(model, "numberOfTransactions"))) <= _MOST_CASES:
        raise fault("numberOfTransactions is out of range")
    uses = by_name(children(only(model, ["MiningSchema"]), ["MiningField"]))
    names = [name for name, each in uses.items() if each.get("usageType", "active") == "active"]
    if len(names) != 1:
        raise refusal(f"an <AssociationModel> with {len(names)} active fields")
    kind, listed = kind_of(_find(declared, names[0])), model.findall("Item")
    forbid(uses[names[0]], "missingValueReplacement", "outliers")
    items = tuple(key(attribute(each, "value"), kind) for each in listed)
    if len(set(map(state_key, items))) < len(items):
        raise refusal("items that are the same, or differ only in letter case")
    if not items:
        raise fault("<AssociationModel> has no <Item>")
    supports, rules = _count(model, listed, case_count)
    table = note(uses[names[0]], "table")
    return RuleSet(
        table="Items" if table is None else attribute(table, "value"),
        key=names[0],
        data_type=DATA_TYPES[kind],
        case_count=case_count,
        items=items,
        supports=supports,
        rules=tuple(rule for rule in rules if rule.left),
        most_predicted=int(max((0, *noted_numbers(model, "mostPredicted")))),
    )


def _count(
    model: Element, items: list[Element], case_count: int
) -> tuple[dict[tuple[int, ...], int], list[Rule]]:
    """A support that the file leaves out follows from its rules, or is the least they allow."""

    def cases(share: float) -> int:
        return max(1, round(min(share, 1) * case_count))

    numbers = {attribute(each, "id"): at for at, each in enumerate(items)}
    itemsets, stated, rules = {}, {}, []
    for each in model.findall("Itemset"):
        members = {_find(numbers, attribute(at, "itemRef")) for at in children(each, ["ItemRef"])}
        if len(members) > MOST_PMML_ITEMS:
            raise refusal(f"an <Itemset> of over {MOST_PMML_ITEMS} items")
        itemsets[attribute(each, "id")] = itemset = tuple(sorted(members))
        if "support" in each.attrib:
            stated[itemset] = cases(count(each, "support"))
    supports: dict[tuple[int, ...], int] = {(at,): 1 for at in range(len(items))}
    for each in model.findall("AssociationRule"):
        left, right = (_find(itemsets, attribute(each, at)) for at in ("antecedent", "consequent"))
        if len(right) != 1:
            raise refusal(f"an <AssociationRule> whose consequent has {len(right)} items")
        share, probability = count(each, "support"), min(count(each, "confidence"), 1)
        rules.append(Rule(left, right[0], cases(share), probability))
        supports[left] = cases(share / probability if probability else share)
        if lift := count(each, "lift", 0.0):
            supports[right] = cases(probability / lift)
    supports |= stated
    for rule in rules:
        for item in (*rule.left, rule.right):
            supports[item,] = max(supports[item,], rule.support)
    supports.pop((), None)
    return supports, rules


def _find(known: Mapping[str, _Found], name: str) -> _Found:
    if name not in known:
        raise fault(f"it refers to {name!r}, which it does not define")
    return known[name]
