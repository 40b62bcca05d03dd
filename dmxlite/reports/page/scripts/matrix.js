// The classification matrix. Rows are predicted, and columns actual.

function matrixTable({ name, cases, measures, matrix: { states, counts } }) {
  const largest = most(counts.flat());
  const columns = states.map((state, actual) =>
    numberColumn(`${state} (Actual)`, (predicted) => counts[predicted][actual], whole, {
      cell: (predicted) =>
        h(
          predicted === actual ? "b.count" : "span.count",
          { style: { background: tint(counts[predicted][actual] / largest) } },
          whole(counts[predicted][actual]),
        ),
    }),
  );
  const element = table(
    name,
    [textColumn("Predicted", (at) => states[at]), ...columns],
    range(states.length),
    { isBrief: true },
  );
  const hidden = cases - sum(counts.flat());
  element.append(
    hint(
      `${percent(measures.Accuracy)} of ${counted(cases, "case")} are right.`,
      hidden > 0 && ` ${whole(hidden)} with rarer states are not shown.`,
    ),
  );
  element.classList.toggle("full", states.length > 3);
  return element;
}
