// Which outcome each input value favours, in a network that is evaluated here.

/** The outputs for some inputs' sums. Every other input is unknown. */
function evaluate(target, shifts) {
  let scores = target.biases.map((bias, node) => bias + sum(shifts.map((shift) => shift[node])));
  if (target.secondLayer) {
    const hidden = [...scores.map(Math.tanh), 1];
    scores = target.secondLayer.map((weights) =>
      sum(weights.map((weight, node) => weight * hidden[node])),
    );
  }
  if (!target.states) return [target.mean + target.deviation * scores[0]];
  const highest = most(scores);
  const odds = scores.map((score) => Math.exp(score - highest));
  const total = sum(odds);
  return odds.map((odd) => ((odd / total) * target.cases + 1) / (target.cases + target.addedCases));
}

/** The same outputs without one more input: the mean over what stands for not knowing it. */
function evaluateWithout(target, shifts, { sums, unknown }) {
  const tried = (unknown.sums ?? sums).map((shift) => evaluate(target, [...shifts, shift]));
  return tried[0].map((_, output) =>
    sum(tried.map((outputs, level) => outputs[output] * unknown.shares[level])),
  );
}

function networkViewer({ targets }) {
  return chooseNamed("Target", targets, (target) => {
    const fixedInputs = new Map();
    if (!target.states) return influences(target, fixedInputs, estimateEffects(target));
    const initial = target.states.length - 1;
    return choose(
      "Outcome",
      target.states,
      (one) => {
        const others = range(target.states.length).filter((state) => state !== one);
        return choose(
          "Compared with",
          others.map((state) => target.states[state]),
          (at) => influences(target, fixedInputs, oddsEffects(target, one, others[at])),
        );
      },
      { initial },
    );
  });
}

function oddsEffects({ states }, one, other) {
  return {
    sides: [`Favours ${states[one]}`, `Favours ${states[other]}`],
    effect: (after, before) => Math.log(after[one] / after[other] / (before[one] / before[other])),
    outputs: [one, other].map((state) => [`Chance of ${states[state]}`, state, percent]),
    help: "A bar's length is how far the value moves the log odds, with the farthest as 100.",
  };
}

function estimateEffects({ name }) {
  return {
    sides: [`Raises ${name}`, `Lowers ${name}`],
    effect: (after, before) => after[0] - before[0],
    outputs: [["Estimate", 0, number]],
    help: "A bar's length is how far the value moves the estimate, with the farthest as 100.",
  };
}

/** `fixedInputs` maps an input to the position of its value. */
function influences(target, fixedInputs, { sides, effect, outputs, help }) {
  const summary = group();
  const list = table(
    "Input values",
    [
      textColumn("Attribute", (row) => row.name),
      textColumn("Value", (row) => row.value),
      numberColumn("Score", (row) => row.score, number, {
        isWide: true,
        heading: sidesTitle(...sides),
        cell: (row) => twoSidedBar(row.score / 100, whole(Math.abs(row.score))),
      }),
      ...outputs.map(([name, output, format]) =>
        numberColumn(name, (row) => row.after[output], format),
      ),
    ],
    [],
    { pageSize: 20 },
  );

  function update() {
    const shifts = [...fixedInputs].map(([input, at]) => input.sums[at]);
    const current = evaluate(target, shifts);
    const rows = target.inputs
      .filter((input) => !fixedInputs.has(input))
      .flatMap((input) => {
        const before = evaluateWithout(target, shifts, input);
        return input.values.map((value, at) => {
          const after = evaluate(target, [...shifts, input.sums[at]]);
          return { name: input.name, value, after, change: effect(after, before) };
        });
      });
    const farthest = most(rows.map((row) => Math.abs(row.change))) || 1;
    for (const row of rows) row.score = (100 * row.change) / farthest;
    list.setRows(rows.sort((one, other) => Math.abs(other.score) - Math.abs(one.score)));
    show(summary, facts(outputs.map(([name, output, format]) => [name, format(current[output])])));
  }

  const fields = target.inputs.map((input) =>
    field(
      input.name,
      select(["(Unknown)", ...input.values], (fixedInputs.get(input) ?? -1) + 1, (at) => {
        if (at) fixedInputs.set(input, at - 1);
        else fixedInputs.delete(input);
        update();
      }),
    ),
  );
  update();
  return [
    h(".split.narrow", list, card("Fix inputs", h(".fields", fields), summary)),
    hint(help, " Each value is compared with not knowing its input. A range stands for a typical number within it."),
  ];
}
