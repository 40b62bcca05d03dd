// The classification matrix. Rows are predicted, and columns actual.

const actualTotals = (counts) => counts.map((_, actual) => sum(counts.map((row) => row[actual])));

function matrices(entries) {
  const column = comparedColumn("Accuracy", (entry) => entry.figures.Accuracy, percent, entries);
  const [name, figure] = leader(entries, column);
  const { states, counts, hasOthers } = entries[0].matrix;
  const totals = actualTotals(counts);
  const usual = indexOfMost(hasOthers ? totals.slice(0, -1) : totals);
  return [
    answer(
      name,
      entries.length > 1 ? " is right most often, in " : " is right in ",
      figure,
      ` of the cases. Always predicting ${quoted(states[usual])} gets ${column.format(totals[usual] / sum(totals))}.`,
    ),
    h(
      ".cards",
      entries.map((entry) => matrixTable(entry, column.format)),
    ),
  ];
}

function matrixTable(
  { name, cases, figures, weight, threshold, matrix: { states, counts, hasOthers } },
  share,
) {
  const largest = most(counts.flat());
  const rows = [
    ...states.map((state, index) => ({ state, counts: counts[index], index })),
    { state: "Total", counts: actualTotals(counts) },
  ];
  const count = counts.flat().every(Number.isInteger) ? whole : number;

  function cell(row, actual) {
    const isRight = row.index === actual && !(hasOthers && actual === states.length - 1);
    const style = { background: tint("index" in row ? row.counts[actual] / largest : 0) };
    return h(isRight ? "b.count" : "span.count", { style }, count(row.counts[actual]));
  }

  const columns = [
    textColumn("Predicted", (row) => row.state),
    ...states.map((state, actual) =>
      numberColumn(`${state} (Actual)`, (row) => row.counts[actual], count, {
        cell: (row) => cell(row, actual),
      }),
    ),
    numberColumn("Total", (row) => sum(row.counts), count),
  ];
  const foot = [
    `${share(figures.Accuracy)} of ${counted(cases, "case")} are right${weight ? ", by weight" : ""}.`,
    threshold && ` It ${thresholdRule(threshold)}.`,
  ];
  const element = table(name, columns, rows, { id: `matrix.${name}`, foot });
  element.classList.toggle("full", states.length > 3);
  return element;
}

const thresholdRule = ([state, probability]) =>
  `predicts ${quoted(state)} from a probability of ${exact(probability)} up`;
