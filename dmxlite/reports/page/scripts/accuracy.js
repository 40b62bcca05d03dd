// The accuracy page: which target, state and cases its charts are about.

const ANY_STATE = "Any (right predictions)";

/** Which of the report's models an entry is. It decides the colour, so that each keeps its own. */
const positionOf = (report, entry) => names(report.models).indexOf(entry.model);
const modelColumn = (report) =>
  textColumn("Model", (row) => row.name, {
    cell: (row) => keyed(colorAt(positionOf(report, row)), row.name),
  });

/** `draw(position)` is given the chosen set's position, which is the same in every leaderboard. */
function chooseCases({ sets }, memory, draw) {
  const warning = h("p.warning", "The models learnt from these cases, so the scores flatter them.");
  return chooseNamed("Data set", sets, (set, at) => [set.isTraining && warning, draw(at)], {
    memory,
  });
}

/** Only models that were scored on the same cases are drawn together, so `draw` gets one group. */
function chooseRivals(entries, draw) {
  const groups = [...new Set(entries.map((entry) => entry.group))]
    .sort((one, other) => one - other)
    .map((number) => entries.filter((entry) => entry.group === number));
  if (groups.length === 1) return draw(entries);
  const labels = groups.map((rivals) => [...new Set(names(rivals))].join(", "));
  return choose("Models", labels, (at) => [
    hint(
      "Not drawn, since their cases or answers differ: ",
      `${labels.filter((_, other) => other !== at).join(", ")}.`,
    ),
    draw(groups[at]),
  ]);
}

function accuracyPage(report, leaderboards, memory) {
  return chooseNamed(
    "Target",
    leaderboards,
    (leaderboard) => {
      const charts = (pagesOf) =>
        chooseCases(leaderboard, memory, (set) => {
          const entries = leaderboard.sets[set].entries.filter((entry) => entry.cases > 0);
          return entries.length
            ? chooseRivals(entries, (rivals) => tabs("Charts", pagesOf(rivals), memory))
            : empty("None of these cases has a value for the target.");
        });
      if (leaderboard.kind === "number")
        return charts((entries) => [
          { name: "Scatter plot", draw: () => scatterPlot(report, leaderboard, entries) },
        ]);
      return choose(
        "State",
        [...leaderboard.states, ANY_STATE],
        (state) => charts((entries) => stateCharts(report, leaderboard, state, entries, memory)),
        {
          initial: likelySought(leaderboard),
          memory,
        },
      );
    },
    { memory },
  );
}

/** Of two states, the one that says yes, or else the rarer. Of more, the first. */
function likelySought({ states, sets }) {
  if (states.length !== 2) return 0;
  const [first, second] = sets[0].entries[0].curves;
  return /^(0|n|no|false|missing)$/i.test(states[0]) || second.hits <= first.hits ? 1 : 0;
}

function stateCharts(report, leaderboard, state, entries, memory) {
  const sought = state < leaderboard.states.length && `“${leaderboard.states[state]}” cases`;
  const curves = entries.map((entry) => ({
    ...entry,
    ...entry.curves[state],
    style: lineStyle(positionOf(report, entry)),
  }));
  const thresholdNote = () =>
    entries.some((entry) => entry.hadUnknowns) &&
    hint(
      "Some training cases had no target, so in a query compare a threshold with ",
      h("code", "PredictProbability(column, state, IF_KNOWN)"),
      ".",
    );
  const needingState = (draw) => () =>
    sought ? [draw(), thresholdNote()] : empty("Choose a state above to see this chart.");
  return [
    { name: "Lift", draw: () => [liftChart(report, curves, sought, memory), thresholdNote()] },
    { name: "Profit", draw: needingState(() => profitChart(report, curves, memory)) },
    { name: "ROC", draw: needingState(() => rocChart(report, curves)) },
    { name: "Precision and recall", draw: needingState(() => precisionChart(report, curves)) },
    { name: "Calibration", draw: () => calibrationChart(report, curves) },
    { name: "Classification matrix", draw: () => h(".cards", entries.map(matrixTable)) },
  ];
}
