"""Read a <RegressionModel> or a <GeneralRegressionModel>."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from xml.etree.ElementTree import Element

from dmxlite.algorithms.forms.building import formula
from dmxlite.algorithms.forms.expressions import Expression, IsIn, Operator, truth
from dmxlite.algorithms.forms.scorings import (
    Link,
    Scores,
    Scoring,
    Sum,
    Term,
    WeightTable,
)
from dmxlite.cases.schema import Scalar
from dmxlite.interop.pmml.read.elements import (
    attribute,
    children,
    fault,
    find_extension,
    forbid,
    number,
    only,
    option,
    refusal,
)
from dmxlite.interop.pmml.read.fields import Fields, listed
from dmxlite.interop.pmml.read.links import (
    TO_NUMBER,
    TO_PROBABILITY,
    alone,
    cumulative_shares,
    stated_shares,
    with_parameter,
)
from dmxlite.interop.pmml.read.targets import MODEL_PARTS, PmmlTarget, smoothing_of
from dmxlite.limits import MOST_PMML_FACTORS

_PREDICTORS = "NumericPredictor", "CategoricalPredictor", "PredictorTerm"
_OF_CATEGORIES = "multinomialLogistic", "ordinalMultinomial"
_GENERAL_PARTS = "ParameterList", "FactorList", "CovariateList", "PPMatrix", "ParamMatrix"


def read_regression(model: Element, fields: Fields) -> Scoring:
    """Read a <RegressionModel>: a formula for a number, or a sum for each state."""
    target = PmmlTarget(model, fields)
    children(model, [*MODEL_PARTS, "RegressionTable"])
    if target.is_number:
        total = _table(only(model, ["RegressionTable"]), fields)
        methods = "none", "softmax", "exp", *TO_PROBABILITY
        if link := TO_NUMBER.get(option(model, "normalizationMethod", methods, "none")):
            total = alone(link(total.expression), fields.definitions)
        return target.scoring(formula(target.estimate(total, model)))
    tables = model.findall("RegressionTable")
    target.learn_each([attribute(table, "targetCategory") for table in tables])
    scores = _scores(model, [_table(table, fields) for table in tables], target, fields)
    if find_extension(model, "link") is not None:
        scores = replace(scores, link=Link.WINNER)
    scale, floor = smoothing_of(model, fields)
    return target.scoring(replace(scores, scale=scale, floor=floor))


def _scores(model: Element, sums: Sequence[Sum], target: PmmlTarget, fields: Fields) -> Scores:
    """Normalise the categories' sums. Under most methods, the last category gets what is left."""
    is_cumulative = target.is_ordinal or len(sums) == 2
    methods = ["none", "softmax", "simplemax", *(TO_PROBABILITY if is_cumulative else ())]
    method = option(model, "normalizationMethod", methods, "none")
    if method in ("softmax", "simplemax"):
        return Scores(tuple(sums), Link.SOFTMAX if method == "softmax" else Link.PROPORTION)
    if method == "logit" and len(sums) == 2:
        return Scores((sums[0], Sum(0.0)), Link.SOFTMAX)
    definitions = fields.definitions
    values = [definitions.define("sum", total.expression) for total in sums[:-1]]
    if method != "none":
        return cumulative_shares([*map(TO_PROBABILITY[method], values)], definitions)
    if target.is_ordinal:
        return cumulative_shares(values, definitions)
    if len(sums) == 2:
        return cumulative_shares([Operator.CLAMP(values[0], 0.0, 1.0)], definitions)
    return stated_shares([*values, Operator.SUBTRACT(1.0, Operator.ADD(0.0, *values))], definitions)


def _table(table: Element, fields: Fields) -> Sum:
    terms: list[Term | WeightTable] = []
    categories: dict[Expression, dict[Scalar, float]] = defaultdict(lambda: defaultdict(float))
    for predictor in children(table, _PREDICTORS):
        weight = number(predictor, "coefficient")
        if predictor.tag == "CategoricalPredictor":
            name, value = attribute(predictor, "name"), attribute(predictor, "value")
            subject, (key,) = fields.matching(name, [value])
            categories[subject][key] += weight
        elif predictor.tag == "NumericPredictor":
            power = _power(attribute(predictor, "name"), number(predictor, "exponent", 1), fields)
            terms.append(Term(_product(power), weight))
        else:
            factors = map(fields.expression, children(predictor, ["FieldRef"]))
            terms.append(
                Term(_product([factor.as_number("a product") for factor in factors]), weight)
            )
    terms += [
        WeightTable(subject, tuple(own), tuple(own.values())) for subject, own in categories.items()
    ]
    return Sum(number(table, "intercept"), tuple(terms))


def _power(name: str, exponent: float, fields: Fields) -> list[Expression]:
    if exponent not in range(1, MOST_PMML_FACTORS + 1):
        raise refusal(f"the exponent {exponent:g}")
    return [fields.value(name).as_number(f"the predictor {name!r}")] * int(exponent)


def _product(factors: list[Expression]) -> Expression:
    if len(factors) > MOST_PMML_FACTORS:
        raise refusal(f"a product of {len(factors)} factors")
    return reduce(Operator.MULTIPLY, factors) if factors else 1.0


def read_general(model: Element, fields: Fields) -> Scoring:
    """Read a <GeneralRegressionModel>, of any type but Cox's."""
    children(model, [*MODEL_PARTS, *_GENERAL_PARTS])
    target, sums = PmmlTarget(model, fields), _general_sums(model, fields)
    own = ("regression", "generalLinear") if target.is_number else _OF_CATEGORIES
    kind = option(model, "modelType", (*own, "generalizedLinear"))
    if target.is_number:
        if list(sums) != [None]:
            raise fault("a regression needs cells, and no targetCategory")
        total = _linked(model, sums[None], fields) if kind == "generalizedLinear" else sums[None]
        return target.scoring(formula(target.estimate(total, model)))
    categories, common = listed(fields.data_field(target.name), "valid"), Sum(0.0)
    if kind == "ordinalMultinomial":
        common = _offset(model, sums.pop(None, common), fields)
    if None in sums or (kind == "generalizedLinear" and (len(categories), len(sums)) != (2, 1)):
        raise refusal("a <ParamMatrix> that does not name all but one of the target's categories")
    if sums.keys() - categories or len(categories) - len(sums) > 1:
        raise fault(f"<ParamMatrix> does not match the categories of {target.name!r}")
    target.learn_each(categories)
    scores, definitions = [sums.get(name, Sum(0.0)) for name in categories], fields.definitions
    if kind == "multinomialLogistic":
        return target.scoring(Scores(tuple(scores), Link.SOFTMAX))
    if kind == "ordinalMultinomial":
        link = TO_PROBABILITY[option(model, "cumulativeLink", TO_PROBABILITY)]
        shift = definitions.define("sum", common.expression)
        reached = [link(Operator.ADD(total.expression, shift)) for total in scores[:-1]]
        return target.scoring(cumulative_shares(reached, definitions))
    ((named, total),) = sums.items()
    chance = definitions.define("chance", _linked(model, total, fields).expression)
    shares = [chance if name == named else Operator.SUBTRACT(1.0, chance) for name in categories]
    return target.scoring(stated_shares(shares, definitions))


def _offset(model: Element, total: Sum, fields: Fields) -> Sum:
    return replace(total, terms=(*total.terms, Term(_setting(model, "offset", 0.0, fields), 1.0)))


def _setting(model: Element, name: str, default: float, fields: Fields) -> Expression:
    """Read the offset or the trials, which is either a field or a number."""
    if (field := model.get(f"{name}Variable")) is not None:
        return fields.value(field).as_number(f"{name}Variable")
    return number(model, f"{name}Value", default)


def _linked(model: Element, total: Sum, fields: Fields) -> Sum:
    """Apply a generalized linear model's offset, link and number of trials."""
    parameters = {"negbin": "distParameter", "power": "linkParameter", "oddspower": "linkParameter"}
    links = "identity", "log", "logc", *TO_PROBABILITY, *parameters
    link = option(model, "linkFunction", links)
    value = fields.definitions.define("sum", _offset(model, total, fields).expression)
    if link in parameters:
        value = with_parameter(link, number(model, parameters[link]), value)
    elif link != "identity":
        value = TO_NUMBER[link](value)
    trials = _setting(model, "trials", 1.0, fields)
    return alone(Operator.MULTIPLY(value, trials), fields.definitions)


def _general_sums(model: Element, fields: Fields) -> dict[str | None, Sum]:
    """Return the sums by target category.

    A parameter is a product of covariates and of tests of factors.
    """
    for predictor in (predictors := model.findall("FactorList/Predictor")):
        children(predictor, [])
        forbid(predictor, "contrastMatrixType")
    factors = {attribute(predictor, "name") for predictor in predictors}
    parts: dict[str, list[Expression]] = defaultdict(list)
    for cell in children(only(model, ["PPMatrix"]), ["PPCell"]):
        forbid(cell, "targetCategory")
        own, name = parts[attribute(cell, "parameterName")], attribute(cell, "predictorName")
        if name in factors:
            own.append(truth(IsIn(*fields.matching(name, [attribute(cell, "value")]))))
        else:
            own += _power(name, number(cell, "value"), fields)
    terms: dict[str | None, list[Term | WeightTable]] = defaultdict(list)
    for cell in children(only(model, ["ParamMatrix"]), ["PCell"]):
        product = _product(parts[attribute(cell, "parameterName")])
        terms[cell.get("targetCategory")].append(Term(product, number(cell, "beta")))
    return {category: Sum(0.0, tuple(own)) for category, own in terms.items()}
