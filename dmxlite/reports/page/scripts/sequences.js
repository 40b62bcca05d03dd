// The chains of sequence clusters. State 0 is the start in a row, and the end in a column.

const MOST_DRAWN_STATES = 16;

function transitions({ states, chains }, memory) {
  return chooseNamed(
    "Cluster",
    chains,
    ({ steps, visits }) => {
      const seen = range(states.length)
        .filter((state) => visits[state] > 0)
        .sort((one, other) => visits[other] - visits[one]);
      const drawnStates = seen.slice(0, MOST_DRAWN_STATES);
      const nodes = drawnStates.map((state) => ({
        name: states[state],
        detail: `starts ${wholePercent(steps[0][state])} · ends ${wholePercent(steps[state][0])}`,
        shade: visits[state] / visits[seen[0]],
      }));
      const links = drawnStates
        .flatMap((from, one) => drawnStates.map((to, other) => [one, other, steps[from][to]]))
        .filter(([one, other, chance]) => one !== other && chance >= 0.01);
      const drawn = graph("State transitions", nodes, links, {
        measure: "Probability",
        format: percent,
        spacing: [190, 120],
      });
      const help = `The ${counted(nodes.length, "commonest state")}, darker the commoner. Each has its chance of starting a sequence, and of being followed by the end.`;
      return [drawn.slider, drawn.stage, hint(help), stepTable(states, steps, [0, ...seen])];
    },
    { memory },
  );
}

function stepTable(states, steps, sources) {
  const rows = sources
    .flatMap((from) => steps[from].map((chance, to) => ({ from, to, chance })))
    .filter((row) => row.chance > 0);
  return table(
    "Every step",
    [
      textColumn("From", ({ from }) => (from ? states[from] : "(Start)")),
      textColumn("To", ({ to }) => (to ? states[to] : "(End)")),
      numberColumn("Probability", (row) => row.chance, percent, {
        isWide: true,
        cell: (row) => bar(row.chance, percent(row.chance)),
      }),
    ],
    rows,
    { sortBy: 2, pageSize: 10 },
  );
}

function sampleSequences({ chains }, memory) {
  const steps = (states) =>
    states.length ? states.map((state, at) => [at > 0 && " → ", h("span.chip", state)]) : "(Empty)";
  return chooseNamed(
    "Cluster",
    chains,
    ({ sequences }) =>
      table(
        "The likeliest whole sequences",
        [
          textColumn("Sequence", ([states]) => states.join(" → "), {
            cell: ([states]) => steps(states),
          }),
          numberColumn("Probability", (row) => row[1], percent, {
            isWide: true,
            cell: (row) => bar(row[1] / sequences[0][1], percent(row[1])),
          }),
        ],
        sequences,
      ),
    { memory },
  );
}
