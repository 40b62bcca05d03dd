// The chains of sequence clusters. State 0 is the start in a row, and the end in a column.

const MOST_DRAWN_STATES = 16;
const LEAST_DRAWN_CHANCE = 0.01;

function transitions({ states, chains }) {
  return chooseNamed("Cluster", chains, ({ steps, visits }) => {
    const seen = range(states.length)
      .filter((state) => visits[state] > 0)
      .sort((one, other) => visits[other] - visits[one]);
    if (!seen.length) return empty("These cases' sequences are all empty.");
    const drawnStates = seen.slice(0, MOST_DRAWN_STATES);
    const nodes = drawnStates.map((state) => ({
      name: states[state],
      detail: `starts ${wholePercent(steps[0][state])} · ends ${wholePercent(steps[state][0])}`,
      shade: visits[state] / visits[seen[0]],
      loop: steps[state][state] >= LEAST_DRAWN_CHANCE && wholePercent(steps[state][state]),
    }));
    const links = drawnStates
      .flatMap((from, one) => drawnStates.map((to, other) => [one, other, steps[from][to]]))
      .filter(([one, other, chance]) => one !== other && chance >= LEAST_DRAWN_CHANCE);
    const drawn = graph("State transitions", nodes, links, {
      measure: "Probability",
      format: percent,
      spacing: [260, 150],
    });
    const first = indexOfMost(steps[0].with(0, -1));
    const next = indexOfMost(steps[first]);
    const sequel = { 0: "the end", [first]: `${states[first]} again` }[next] ?? states[next];
    const help = `The ${counted(nodes.length, "commonest state")}, darker the commoner. Each has its chance of starting a sequence and of being followed by the end. A loop is its chance of repeating.`;
    return [
      answer(
        "Sequences most often start with ",
        strong(states[first]),
        ` (${percent(steps[0][first])}). The likeliest step after that is `,
        strong(sequel),
        ` (${percent(steps[first][next])}).`,
      ),
      drawn.slider,
      drawn.stage,
      hint(help),
      stepTable(states, steps, [0, ...seen]),
    ];
  });
}

function stepTable(states, steps, sources) {
  const rows = sources
    .flatMap((from) => steps[from].map((chance, to) => ({ from, to, chance })))
    .filter((row) => row.chance > 0);
  const columns = [
    textColumn("From", ({ from }) => (from ? states[from] : "(Start)")),
    textColumn("To", ({ to }) => (to ? states[to] : "(End)")),
    shareColumn("Probability", (row) => row.chance),
  ];
  return table("Every step", columns, rows, { sortBy: "Probability", pageSize: 10 });
}

function sampleSequences({ chains }) {
  const spelt = (states) => states.join(" → ") || "(Empty)";
  const drawn = (states) =>
    states.length
      ? states.map((state, step) => [step > 0 && " → ", h("span.chip", state)])
      : spelt(states);
  return chooseNamed("Cluster", chains, ({ sequences }) => {
    if (!sequences.length)
      return empty("These sequences are so long and varied that no whole one stands out.");
    const [[likeliest, chance]] = sequences;
    const columns = [
      textColumn("Sequence", ([states]) => spelt(states), {
        cell: ([states]) => drawn(states),
        items: ([states]) => states,
      }),
      shareColumn("Probability", (row) => row[1], percent, chance),
    ];
    return [
      answer(
        "The likeliest whole sequence is ",
        strong(spelt(likeliest)),
        `, at an estimated ${percent(chance)}.`,
      ),
      table("The likeliest whole sequences", columns, sequences, {
        foot: "A probability is the product of its steps' chances, and not a count of cases.",
      }),
    ];
  });
}
