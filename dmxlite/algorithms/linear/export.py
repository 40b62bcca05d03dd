"""Linear regression as a form, from which SQL and PMML are written."""

from collections.abc import Mapping

from dmxlite.algorithms.forms.building import describe_targets, formula
from dmxlite.algorithms.forms.expressions import Definitions, Input, Operator
from dmxlite.algorithms.forms.scorings import Estimate, Scoring, Sum, Term, TreeForm
from dmxlite.algorithms.linear.regression import Regression
from dmxlite.cases.attributes import Attributes


def scorings_of(attributes: Attributes, regressions: Mapping[int, Regression]) -> list[Scoring]:
    """Describe each target's formula, in which a missing value takes its mean."""

    def describe(target: int, definitions: Definitions) -> TreeForm | None:
        if (regression := regressions.get(target)) is None:
            return None
        fitted, terms = regression.formula, []
        for at, regressor in enumerate(fitted.regressors.tolist()):
            name = attributes.dense[regressor].name
            filled = Operator.COALESCE(Input(name), float(fitted.means[at]))
            subject = definitions.define(f"filled({name})", filled)
            terms.append(Term(subject, float(fitted.coefficients[at])))
        total = Sum(fitted.intercept, tuple(terms))
        presence = float(regression.probability[1])
        usual, slope = regression.usual_variance, regression.error_slope
        variance = slope.expression(usual, total.expression, definitions) if slope else usual
        return formula(Estimate(total, presence, variance))

    return describe_targets(attributes, describe)
