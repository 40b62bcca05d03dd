"""Read an <AssociationModel>."""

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
    extension_numbers,
    fault,
    find_extension,
    forbid,
    key,
    kind_of,
    only,
    refusal,
)
from dmxlite.interop.pmml.read.fields import by_name
from dmxlite.limits import MOST_PMML_ITEMS

_Found = TypeVar("_Found")
_MOST_CASES = 2**53


def read_baskets(model: Element, declared: Mapping[str, Element]) -> RuleSet:
    """Return its items, itemsets and rules. A rule with an empty left side is dropped."""
    children(model, ["MiningSchema", "Output", "Item", "Itemset", "AssociationRule"])
    if not 1 <= (case_count := int(count(model, "numberOfTransactions"))) <= _MOST_CASES:
        raise fault("numberOfTransactions is out of range")
    uses = by_name(children(only(model, ["MiningSchema"]), ["MiningField"]))
    names = [name for name, use in uses.items() if use.get("usageType", "active") == "active"]
    if len(names) != 1:
        raise refusal(f"an <AssociationModel> with {len(names)} active fields")
    kind, listed = kind_of(_find(declared, names[0])), model.findall("Item")
    forbid(uses[names[0]], "missingValueReplacement", "outliers")
    items = tuple(key(attribute(element, "value"), kind) for element in listed)
    if len(set(map(state_key, items))) < len(items):
        raise refusal("items that are the same, or differ only in letter case")
    if not items:
        raise fault("<AssociationModel> has no <Item>")
    supports, rules = _count(model, listed, case_count)
    table = find_extension(uses[names[0]], "table")
    return RuleSet(
        table="Items" if table is None else attribute(table, "value"),
        key=names[0],
        data_type=DATA_TYPES[kind],
        case_count=case_count,
        items=items,
        supports=supports,
        rules=tuple(rule for rule in rules if rule.left),
        most_predicted=int(max((0, *extension_numbers(model, "mostPredicted")))),
    )


def _count(
    model: Element, items: list[Element], case_count: int
) -> tuple[dict[tuple[int, ...], int], list[Rule]]:
    """Return the itemsets' supports, and the rules.

    A support that the file leaves out follows from its rules, or is the least they allow.
    """

    def cases(share: float) -> int:
        return max(1, round(min(share, 1) * case_count))

    numbers = {attribute(element, "id"): number for number, element in enumerate(items)}
    itemsets, stated, rules = {}, {}, []
    for element in model.findall("Itemset"):
        members = {
            _find(numbers, attribute(member, "itemRef"))
            for member in children(element, ["ItemRef"])
        }
        if len(members) > MOST_PMML_ITEMS:
            raise refusal(f"an <Itemset> of over {MOST_PMML_ITEMS} items")
        itemsets[attribute(element, "id")] = itemset = tuple(sorted(members))
        if "support" in element.attrib:
            stated[itemset] = cases(count(element, "support"))
    supports: dict[tuple[int, ...], int] = {(item,): 1 for item in range(len(items))}
    for element in model.findall("AssociationRule"):
        left, right = (
            _find(itemsets, attribute(element, side)) for side in ("antecedent", "consequent")
        )
        if len(right) != 1:
            raise refusal(f"an <AssociationRule> whose consequent has {len(right)} items")
        share, probability = count(element, "support"), min(count(element, "confidence"), 1)
        rules.append(Rule(left, right[0], cases(share), probability))
        supports[left] = cases(share / probability if probability else share)
        if lift := count(element, "lift", 0.0):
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
