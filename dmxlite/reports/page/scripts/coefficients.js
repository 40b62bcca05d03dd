// A regression's coefficients, as SystemGetCoefficients lists them.

const COEFFICIENT_NOTES = {
  reference: "The state that the others are compared with",
  "left out": "Not used by the model",
  collinear: "Other terms say the same",
  separated: "Some outcome never occurs with it, or is certain",
  rare: "Too few cases have it",
};

function coefficientViewer({ columns, rows, remarks, dates }) {
  const all = rows.map((row) =>
    Object.fromEntries(columns.map((column, index) => [column, row[index]])),
  );
  if (!all.length)
    return empty(
      "The model learnt no equation, since its target does not vary in the training cases.",
    );
  const equationOf = (row) =>
    row.TargetState === null
      ? row.Target
      : `${condition(row.Target, row.TargetState)}, against ${row.AgainstState}`;
  const equations = [...new Set(all.map(equationOf))];
  return choose("Equation", equations, (chosen) => {
    const terms = all.filter((row) => equationOf(row) === equations[chosen]);
    return [
      coefficientAnswer(terms, dates),
      coefficientTable(terms, dates),
      remarks.map((remark) => hint(remark)),
    ];
  });
}

const isIntercept = (row) => row.Attribute === "(Intercept)";

function coefficientAnswer(terms, dates) {
  const effects = terms.filter((row) => !isIntercept(row) && row.Coefficient);
  const sureness = (row) => (row.StandardError ? Math.abs(row.Estimate / row.StandardError) : -1);
  const [surest] = effects.toSorted((one, other) => sureness(other) - sureness(one));
  if (!surest)
    return answer(
      "The model uses ",
      strong("no input"),
      ", so every case gets the same prediction.",
    );
  const {
    Attribute: input,
    State: state,
    Target: target,
    TargetState: outcome,
    Coefficient: size,
  } = surest;
  const reference = terms.find((row) => row.Attribute === input && row.Note === "reference");
  const cause =
    state === null
      ? [dates.includes(input) ? "each day later in " : "each extra unit of ", strong(input)]
      : [strong(condition(input, state)), reference && `, rather than ${reference.State},`];
  const effect =
    outcome === null
      ? [
          `${size > 0 ? "raises" : "lowers"} ${target} by `,
          strong(dates.includes(target) ? inDays(Math.abs(size)) : number(Math.abs(size))),
        ]
      : [
          `multiplies the odds of ${condition(target, outcome)} by `,
          strong(oddsRatio(surest.OddsRatio)),
        ];
  const tested = effects.filter((row) => row.PValue !== null);
  const clear = tested.filter((row) => row.Lower > 0 || row.Upper < 0);
  return answer(
    tested.length > 0 &&
      `${clear.length} of ${counted(tested.length, "effect")} ${clear.length === 1 ? "is" : "are"} clear at 95%. `,
    [
      clear.length ? "The surest: " : "For example, ",
      cause,
      " ",
      effect,
      ", all else being equal.",
    ],
  );
}

/** It matters how far a ratio is from 1, and one for a small unit is very near. */
const oddsRatio = (ratio) => resolving([ratio], Math.abs(ratio - 1) / 10)(ratio);

function coefficientTable(terms, dates) {
  const figure = (name, column, format = number, more = {}) =>
    numberColumn(name, (row) => row[column], format, more);
  const ratio = (name, column) =>
    figure(name, column, number, { cell: (row) => oddsRatio(row[column]) });
  const hasOdds = terms[0].TargetState !== null;
  const hasIntervals = terms.some((row) => row.Estimate !== null);
  const ends = hasOdds ? ["OddsRatioLower", "OddsRatioUpper"] : ["Lower", "Upper"];

  function interval(row) {
    const [low, high] = ends.map((end) => row[end]);
    if (row.Note) return h("small", COEFFICIENT_NOTES[row.Note]);
    const format = hasOdds ? oddsRatio : apart(number, [low, high]);
    return low === null ? "–" : h("span.unbroken", `${format(low)} to ${format(high)}`);
  }

  const term = valueColumn(
    (row) => row.Attribute,
    (row) => row.State ?? "",
  );
  const isOriginOfDays = (row) => isIntercept(row) && !hasOdds && dates.includes(row.Target);
  const size = (name) =>
    figure(name, name, number, { cell: (row) => (isOriginOfDays(row) ? date : number)(row[name]) });
  const columns = [
    {
      ...term,
      name: "Term",
      cell: (row) =>
        row.State === null
          ? [row.Attribute, dates.includes(row.Attribute) && h("small", " per day")]
          : term.cell(row),
    },
    size("Coefficient"),
    hasOdds && ratio("Odds ratio", "OddsRatio"),
    hasIntervals && size("Estimate"),
    hasIntervals &&
      figure(hasOdds ? "95% interval of the odds ratio" : "95% interval", ends[0], number, {
        cell: (row) =>
          isOriginOfDays(row) ? ends.map((end) => date(row[end])).join(" to ") : interval(row),
        parts: [
          figure("Standard error", "StandardError"),
          figure("Lower (95%)", ends[0]),
          figure("Upper (95%)", ends[1]),
          textColumn("Note", (row) => row.Note ?? ""),
        ],
      }),
    hasIntervals &&
      figure("p-value", "PValue", number, {
        cell: ({ PValue: chance }) =>
          chance !== null && chance < 0.001 ? `<${decimal(0.001)}` : decimal(chance),
      }),
  ];
  const foot = [
    "A coefficient is the model's own, in its input's units.",
    hasIntervals &&
      " The estimate, its interval and its p-value come from a fit with no penalty to all the training cases.",
  ];
  return table("Coefficients", columns.filter(Boolean), terms, { foot, pageSize: 50 });
}
