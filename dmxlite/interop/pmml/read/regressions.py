"""Read a <RegressionModel> or a <GeneralRegressionModel>."""

from collections import defaultdict
from functools import reduce
from xml.etree.ElementTree import Element

from dmxlite.algorithms.forms.building import formula
from dmxlite.algorithms.forms.expressions import Expression, IsIn, Operator, truth
from dmxlite.algorithms.forms.scorings import (
    Estimate,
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
from dmxlite.interop.pmml.read.targets import MODEL_PARTS, PmmlTarget, smoothing_of
from dmxlite.limits import MOST_PMML_FACTORS

_PREDICTORS = "NumericPredictor", "CategoricalPredictor", "PredictorTerm"
_GENERAL_PARTS = "ParameterList", "FactorList", "CovariateList", "PPMatrix", "ParamMatrix"


def read_regression(model: Element, fields: Fields) -> Scoring:
    """Read a <RegressionModel>: a formula for a number, or a sum for each state."""
    target = PmmlTarget(model, fields)
    if target.is_number:
        return target.scoring(formula(estimate_of(model, fields, target)))
    children(model, [*MODEL_PARTS, "RegressionTable"])
    tables = model.findall("RegressionTable")
    target.learn_each([attribute(table, "targetCategory") for table in tables])
    methods = ["softmax", "simplemax"] + ["logit"] * (len(tables) == 2)
    method = option(model, "normalizationMethod", methods, "none")
    sums = tuple(_table(table, fields) for table in tables)
    sums = (sums[0], Sum(0.0)) if method == "logit" else sums
    link = Link.PROPORTION if method == "simplemax" else Link.SOFTMAX
    link = link if find_extension(model, "link") is None else Link.WINNER
    return target.scoring(Scores(sums, link, *smoothing_of(model, fields)))


def estimate_of(model: Element, fields: Fields, target: PmmlTarget) -> Estimate:
    """Read the one formula of a <RegressionModel> that predicts a number."""
    children(model, [*MODEL_PARTS, "RegressionTable"])
    option(model, "normalizationMethod", ["none"], "none")
    return target.estimate(_table(only(model, ["RegressionTable"]), fields), model)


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
    """Read a <GeneralRegressionModel> that is linear or logistic."""
    children(model, [*MODEL_PARTS, *_GENERAL_PARTS])
    forbid(model, "offsetVariable", "trialsVariable", "trialsValue")
    if number(model, "offsetValue", 0.0):
        raise refusal("offsetValue in <GeneralRegressionModel>")
    target, sums = PmmlTarget(model, fields), _general_sums(model, fields)
    own = ("regression", "generalLinear") if target.is_number else ("multinomialLogistic",)
    is_linked = option(model, "modelType", (*own, "generalizedLinear")) == "generalizedLinear"
    if is_linked:
        option(model, "linkFunction", ["identity" if target.is_number else "logit"])
    if target.is_number:
        if list(sums) != [None]:
            raise fault("a regression needs cells, and no targetCategory")
        return target.scoring(formula(target.estimate(sums[None], model)))
    categories = listed(fields.data_field(target.name), "valid")
    if None in sums or (is_linked and (len(categories), len(sums)) != (2, 1)):
        raise refusal("a <ParamMatrix> that does not name all but one of the target's categories")
    if sums.keys() - categories or len(categories) - len(sums) > 1:
        raise fault(f"<ParamMatrix> does not match the categories of {target.name!r}")
    target.learn_each(categories)
    scores = tuple(sums.get(category, Sum(0.0)) for category in categories)
    return target.scoring(Scores(scores, Link.SOFTMAX))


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
