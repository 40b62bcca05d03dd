"""PMML documents with networks, ensembles, chains, links and built-in functions."""

from tests.interop import documents as make
from tests.interop.documents import CLASSES, NUMBER, derived, document, table, when

FILLED = make.LENIENT | {"a": 'missingValueReplacement="1"', "b": 'missingValueReplacement="2"'}
A, B, C = (f'<FieldRef field="{name}"/>' for name in "abc")


def call(function, *arguments, settings=""):
    parts = (
        part if str(part).startswith("<") else f"<Constant>{part}</Constant>" for part in arguments
    )
    return f'<Apply function="{function}" {settings}>{"".join(parts)}</Apply>'


def computing(expression, uses=make.LENIENT):
    return make.regression(
        make.transformations(derived("d", expression)) + table(0, d=1), uses=uses
    )


def inner(kind, function, content, settings="", reads="abc", uses=""):
    schema = "".join(f'<MiningField name="{name}"/>' for name in reads)
    opening = f'<{kind} functionName="{function}" {settings}>'
    return f"{opening}<MiningSchema>{schema}{uses}</MiningSchema>{content}</{kind}>"


def segmentation(method, *models, predicates=(), settings=""):
    predicates = [*predicates, *["<True/>"] * len(models)]
    segments = "".join(
        f'<Segment id="{number}" weight="{2**number / 7}">{predicate}{model}</Segment>'
        for number, (predicate, model) in enumerate(zip(predicates, models, strict=False))
    )
    return f'<Segmentation multipleModelMethod="{method}" {settings}>{segments}</Segmentation>'


def mining(function, content, uses=make.LENIENT):
    fields = NUMBER if function == "regression" else CLASSES
    return document(fields, "MiningModel", function, content, uses=uses)


def stump(field, cut, low, high, uses=""):
    nodes = (
        f'<Node score="0.25"><True/><Node score="{low}">{when(field, "lessThan", cut)}</Node>'
        f'<Node score="{high}">{when(field, "greaterOrEqual", cut)}</Node></Node>'
    )
    return inner("TreeModel", "regression", nodes, LAST, uses=uses)


def voter(field, cut, no, yes):
    leaves = (
        make.node("l", when(field, "lessThan", cut), no, yes),
        make.node("r", "<True/>", yes, 2 * no + 1),
    )
    nodes = make.node("n", "<True/>", no + yes, yes + 2 * no + 1, *leaves).replace(
        ' defaultChild="n2"', ""
    )
    return inner("TreeModel", "classification", nodes, LAST, uses=TARGET)


def output(name, feature="predictedValue", content="", settings='dataType="double"'):
    optype = "categorical" if "string" in settings else "continuous"
    return f'<OutputField name="{name}" optype="{optype}" feature="{feature}" {settings} isFinalResult="false">{content}</OutputField>'


def outputs(*fields):
    return f"<Output>{''.join(fields)}</Output>"


def giving(model, *fields):
    return model.replace("</MiningSchema>", f"</MiningSchema>{outputs(*fields)}", 1)


def bare_voter(field, cut, low, high, uses='<MiningField name="y" usageType="target"/>'):
    """A tree as R's forests have them: with no counts, and no answer for a missing value."""
    nodes = (
        f'<Node><True/><Node score="{low}">{when(field, "lessOrEqual", cut)}</Node>'
        f'<Node score="{high}">{when(field, "greaterThan", cut)}</Node></Node>'
    )
    return inner("TreeModel", "classification", nodes, uses=uses)


def scaling(name):
    return inner("RegressionModel", "regression", table(1, **{name: 2}), reads=[name], uses=TARGET)


def running_total(step):
    """A tree that adds its answer to those before it."""
    tree = STUMPS[step % 3].replace("</Mi", f'<MiningField name="sum{step - 1}"/></Mi')
    total = call("+", f'<FieldRef field="sum{step - 1}"/>', f'<FieldRef field="own{step}"/>')
    return giving(tree, output(f"own{step}"), output(f"sum{step}", "transformedValue", total))


def network(function, activation, last_layer=""):
    scaled = '<NormContinuous field="{}"><LinearNorm orig="-1" norm="0"/><LinearNorm orig="3" norm="1.5"/></NormContinuous>'
    field = '<DerivedField optype="continuous" dataType="double">{}</DerivedField>'.format
    given = scaled.format("a"), B, '<NormDiscrete field="c" value="red"/>'
    inputs = "".join(
        f'<NeuralInput id="i{n}">{field(one)}</NeuralInput>' for n, one in enumerate(given)
    )

    def neuron(name, bias, **weights):
        links = "".join(
            f'<Con from="{source}" weight="{weight}"/>' for source, weight in weights.items()
        )
        return f'<Neuron id="{name}" bias="{bias}">{links}</Neuron>'

    hidden = neuron("h0", 0.31, i0=1.3, i1=-0.7, i2=0.9) + neuron("h1", -0.23, i0=-0.6, i1=0.8)
    # JPMML will not follow an output's line past its ends.
    ends = {
        "o0": scaled.format("y")
        .replace('"-1" norm="0"', '"-1999" norm="-999"')
        .replace('"3" norm="1.5"', '"2000" norm="999"')
    }
    if function == "classification":
        ends = {
            f"o{n}": f'<NormDiscrete field="y" value="{y}"/>' for n, y in enumerate(["yes", "no"])
        }
    last = "".join(neuron(name, 0.1, h0=1.1 - 2 * n, h1=0.4) for n, name in enumerate(ends))
    meanings = "".join(
        f'<NeuralOutput outputNeuron="{name}">{field(end)}</NeuralOutput>'
        for name, end in ends.items()
    )
    content = (
        f"<NeuralInputs>{inputs}</NeuralInputs><NeuralLayer>{hidden}</NeuralLayer>"
        f"<NeuralLayer {last_layer}>{last}</NeuralLayer><NeuralOutputs>{meanings}</NeuralOutputs>"
    )
    fields, settings = (
        NUMBER if function == "regression" else CLASSES,
        f'activationFunction="{activation}" threshold="0.4"',
    )
    return document(fields, "NeuralNetwork", function, content, settings, make.LENIENT)


def linked(link, settings=""):
    settings = f'modelType="generalizedLinear" linkFunction="{link}" {settings}'
    return make.general(NUMBER, "regression", settings)


def of_three(text, optype="categorical"):
    three = make.one_of("no", "yes", "perhaps").replace("categorical", optype)
    return text.replace(make.ANSWERS, three)


LINEAR = 'activationFunction="identity"'
LAST = 'noTrueChildStrategy="returnLastPrediction"'
TARGET = '<MiningField name="y" usageType="target"/>'
STUMPS = stump("a", 0.5, 1, 4), stump("b", 1, -2, 0.5), stump("a", -1, 8, 3)
SLOPE = inner("RegressionModel", "regression", table(1, b=2))
VOTERS = voter("a", 0.5, 9, 2), voter("b", 1, 3, 8), voter("a", -1, 5, 4)
SOME = when("a", "lessThan", 0.5), when("b", "greaterThan", 0)
RESCALED = '<Targets><Target field="y" rescaleFactor="0.1" rescaleConstant="-3"/></Targets>'
BOOSTED = inner(
    "MiningModel",
    "regression",
    outputs(
        output("raw"),
        output("halved", "transformedValue", call("*", '<FieldRef field="raw"/>', 0.5)),
    )
    + RESCALED.replace('field="y" ', "").replace("-3", "-0.27")
    + segmentation("sum", *STUMPS),
)
LINK = inner(
    "RegressionModel", "classification", table(0, "yes", halved=3) + table(0, "no"),
    'normalizationMethod="logit"', ["halved"], TARGET,
)  # fmt: skip
FIRST_VOTER = VOTERS[0].replace(
    "</MiningSchema>",
    "</MiningSchema>"
    + outputs(
        output("vote", settings='dataType="string"'),
        output("chance", "probability", settings='dataType="double" value="yes"'),
    ),
)
STACKED = inner(
    "RegressionModel",
    "regression",
    table(1, chance=2, vote_yes=5),
    reads=["vote", "chance"],
    uses=TARGET,
)
SQUARE = (
    '<TransformationDictionary><DefineFunction name="square" optype="continuous" dataType="double">'
    '<ParameterField name="a" dataType="double"/>'
    + call("*", A, A)
    + "</DefineFunction></TransformationDictionary>"
)
ACTIVATIONS = (
    "threshold logistic tanh identity exponential reciprocal square Gauss sine cosine Elliott arctan rectifier"
).split()
OF_ONE = (
    "ceil round rint sqrt ln ln1p log10 expm1 sin cos tan asin acos atan sinh cosh tanh".split()
)
LINKS = "logit", "probit", "cloglog", "loglog", "cauchit"
IS_SMALL, IS_RED = call("lessThan", A, 0.5), call("isIn", C, "red", "green")
CONDITIONS = {
    "not": call("not", IS_SMALL),
    "isIn": IS_RED,
    "isNotIn": call("isNotIn", B, 0.5, 2.0),
    "mapMissingTo": call("lessThan", A, 0.5, settings='mapMissingTo="true"'),
}
BARE = bare_voter("a", 0.5, "no", "yes"), bare_voter("b", 1, "yes", "no")
PRIORS = (
    '<Targets><Target field="y"><TargetValue value="no" priorProbability="0.3"/>'
    '<TargetValue value="yes" priorProbability="0.7"/></Target></Targets>'
)
DEFAULT = RESCALED.replace('"-3"/>', '"-3" max="5"><TargetValue defaultValue="7"/></Target>')
COMPOSITE = {
    "vote_tied_or_blank": mining("classification", segmentation("majorityVote", *BARE)),
    **{
        f"vote_{treatment}": mining(
            "classification",
            segmentation(
                "weightedMajorityVote",
                *BARE,
                bare_voter("a", -1, "yes", "no"),
                settings=f'missingPredictionTreatment="{treatment}"',
            ),
        )
        for treatment in ("continue", "returnMissing", "skipSegment")
    },
    "priors": make.classification("logit", PRIORS + table(0.2, "yes", a=1) + table(0, "no")),
    "priors_of_a_tree": make.tree("nullPrediction").replace("<Node", f"{PRIORS}<Node", 1),
    "default_value": make.regression(DEFAULT + table(0.2, a=1), uses=make.LENIENT),
    "invalid_as_value": make.regression(
        table(1, c_red=2),
        uses={"c": 'invalidValueTreatment="asValue" invalidValueReplacement="red"'},
    ),
    "chain_mixed_with_one_output_twice": mining(
        "regression",
        segmentation(
            "modelChain",
            *(giving(tree, output("s")) for tree in STUMPS[::2]),
            scaling("s"),
            predicates=[when("b", "lessThan", 1), when("b", "greaterOrEqual", 1)],
        ),
    ).replace('"regression"', '"mixed"', 1),
    "chain_of_whole_categories": mining(
        "regression",
        segmentation(
            "modelChain",
            giving(bare_voter("a", 0.5, 3, 7, ""), output("v", settings='dataType="integer"')),
            scaling("v"),
        ),
    ),
    "chain_long": mining(
        "regression",
        segmentation(
            "modelChain",
            giving(STUMPS[0], output("sum0")),
            *map(running_total, range(1, 25)),
            scaling("sum24"),
        ),
    ),
    "function_of_a_bare_fraction": computing(call("*", A, ".5")),
    "function_isIn_of_text": computing(
        call("if", call("isIn", B, '<Constant dataType="string">1</Constant>'), 1, 2)
    ),
    "function_if_missing": computing(call("if", IS_SMALL, B, '<Constant missing="true"/>'), FILLED),
    **{f"network_{name}": network("regression", name, LINEAR) for name in ACTIVATIONS},
    "network_softmax": network(
        "classification", "tanh", 'activationFunction="identity" normalizationMethod="softmax"'
    ),
    "network_simplemax": network(
        "classification", "tanh", 'activationFunction="logistic" normalizationMethod="simplemax"'
    ),
    **{
        method: mining("regression", RESCALED + segmentation(method, *STUMPS, SLOPE))
        for method in ("sum", "weightedSum", "average", "weightedAverage", "median")
    },
    "average_of_some": mining("regression", segmentation("average", *STUMPS[:2], predicates=SOME)),
    "average_skipping": mining(
        "regression",
        segmentation(
            "average", *STUMPS, SLOPE, settings='missingPredictionTreatment="skipSegment"'
        ),
    ),
    "first_number": mining(
        "regression",
        segmentation(
            "selectFirst",
            stump("b", 1, -2, 0.5, TARGET),
            stump("a", -1, 8, 3, TARGET),
            predicates=SOME,
        ),
    ),
    **{
        f"states_{method}": mining("classification", segmentation(method, *VOTERS))
        for method in ("majorityVote", "weightedMajorityVote", "average", "weightedAverage")
    },
    "first_state": mining("classification", segmentation("selectFirst", *VOTERS, predicates=SOME)),
    "chain": mining("classification", segmentation("modelChain", BOOSTED, LINK)),
    "chain_stacked": mining(
        "regression", segmentation("modelChain", FIRST_VOTER.replace(TARGET, ""), STACKED)
    ),
    "segment_fills_its_input": mining(
        "regression",
        segmentation(
            "sum", SLOPE.replace('name="b"/>', 'name="b" missingValueReplacement="7"/>', 1)
        ),
    ),
    **{
        f"number_{method}": make.regression(
            table(0.2, a=0.5), settings=f'normalizationMethod="{method}"'
        )
        for method in ("exp", "softmax", *LINKS)
    },
    **{
        f"two_{method}": make.classification(method, table(0.23, "yes", a=1) + table(0, "no"))
        for method in ("none", *LINKS[1:])
    },
    "three_none": of_three(
        make.classification(
            "none", table(0.35, "yes", a=0.1) + table(0.33, "no", a=-0.05) + table(0, "perhaps")
        )
    ),
    "ordinal": of_three(
        make.classification(
            "logit", table(-1.1, "no", a=1) + table(0.9, "yes", a=1) + table(0, "perhaps")
        ),
        "ordinal",
    ),
    **{f"general_number_{link}": linked(link) for link in ("log", "logc", *LINKS[:4])},
    "general_power": linked("power", 'linkParameter="-1"'),
    "general_oddspower": linked("oddspower", 'linkParameter="0.25"'),
    "general_negbin": linked("negbin", 'distParameter="2"'),
    "general_exposure": linked("log", 'offsetVariable="a" trialsValue="3"'),
    "general_two_cloglog": make.FOREIGN["general_logit"].replace('"logit"', '"cloglog"'),
    **{
        f"function_{name}": computing(call(name, A))
        for name in (*OF_ONE, "erf", "stdNormalCDF", "stdNormalPDF")
    },
    **{
        f"function_{name}": computing(call(name, A, B))
        for name in ("pow", "threshold", "modulo", "hypot")
    },
    **{f"function_{name}": computing(call(name, A, B, 1.5)) for name in ("normalCDF", "normalPDF")},
    **{f"function_{name}": computing(call(name, A, B, A)) for name in ("sum", "product", "avg")},
    **{f"function_{name}": computing(call("if", test, 1, 2)) for name, test in CONDITIONS.items()},
    # To JPMML a comparison with a missing value is an error, even where it could not matter.
    **{
        f"function_{name}": computing(
            call("if", call(name, IS_SMALL, call("greaterThan", B, 0)), 1, 2), FILLED
        )
        for name in ("and", "or")
    },
    "function_defined": computing(call("square", call("square", B))).replace(
        "</DataDictionary>", f"</DataDictionary>{SQUARE}"
    ),
}
