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

function networkViewer({ targets, dates }) {
  return chooseNamed("Target", targets, (target) => {
    if (!target.inputs.length) return empty(`The model reads no input to predict ${target.name}.`);
    if (!target.states)
      return influences(target, estimateEffects(target, dates.includes(target.name)));
    const against = (one) => {
      const others = range(target.states.length).toSpliced(one, 1);
      if (!others.length)
        return empty(`${target.name} has only one state, so no input can favour it.`);
      const labels = others.map((state) => target.states[state]);
      return choose("Compared with", labels, (chosen) =>
        influences(target, oddsEffects(target, one, others[chosen])),
      );
    };
    return choose("Outcome", target.states, against, { initial: target.states.length - 1 });
  });
}

function oddsEffects({ name, states }, one, other) {
  return {
    sides: [`Favours ${states[one]}`, `Favours ${states[other]}`],
    verbs: [one, other].map((state) => `most favours ${condition(name, states[state])}`),
    effect: (after, before) => Math.log(after[one] / after[other] / (before[one] / before[other])),
    // Of two states, one chance tells the other.
    outputs: (states.length > 2 ? [one, other] : [one]).map((state) => [
      `Chance of ${states[state]}`,
      state,
      percent,
    ]),
    help: "A bar's length is how far the value moves the log odds, with the farthest as 100.",
  };
}

function estimateEffects({ name, mean, deviation }, isDate) {
  return {
    sides: [`Raises ${name}`, `Lowers ${name}`],
    verbs: [`raises ${name} most`, "lowers it most"],
    effect: (after, before) => after[0] - before[0],
    outputs: [["Estimate", 0, resolving([mean, deviation], deviation / 100, isDate)]],
    help: "A bar's length is how far the value moves the estimate, with the farthest as 100.",
  };
}

/** A row for each value of each of `inputs`, the strongest first. */
function influenceRows(target, inputs, shifts, effect) {
  const rows = inputs.flatMap((input) => {
    const before = evaluateWithout(target, shifts, input);
    return input.values.map((value, index) => {
      const after = evaluate(target, [...shifts, input.sums[index]]);
      return { name: input.name, value, after, change: effect(after, before) };
    });
  });
  const farthest = most(rows.map((row) => Math.abs(row.change))) || 1;
  return rows
    .map((row) => ({ ...row, score: (100 * row.change) / farthest }))
    .sort((one, other) => Math.abs(other.score) - Math.abs(one.score));
}

function influences(target, { sides, verbs, effect, outputs, help }) {
  const fields = target.inputs.map(({ name, values }) =>
    selectField(name, ["(Unknown)", ...values], { id: `input.${name}`, keys: ["", ...values] }),
  );
  const columns = [
    valueColumn(
      (row) => row.name,
      (row) => row.value,
    ),
    scoreColumn(...sides),
    ...outputs.map(([name, output, format]) =>
      numberColumn(name, (row) => row.after[output], format),
    ),
  ];
  const foot = `${help} Each value is compared with not knowing its input. A range stands for a typical number within it. The last figures are what a query gives for a case with only that value and the fixed inputs. With so little known, they may be far from what such cases had.`;
  const [lead, list, summary] = [group(), group(), group()];
  watch(fields, (...chosen) => {
    const shifts = target.inputs.flatMap((input, index) =>
      chosen[index] ? [input.sums[chosen[index] - 1]] : [],
    );
    const rows = influenceRows(
      target,
      target.inputs.filter((_, index) => !chosen[index]),
      shifts,
      effect,
    );
    const strongest = [1, -1].flatMap((sign, side) => {
      const row = rows.find(({ score }) => sign * score > 0);
      return row ? [[strong(condition(row.name, row.value)), ` ${verbs[side]}`]] : [];
    });
    const given = shifts.length ? `With ${counted(shifts.length, "input")} fixed, ` : "";
    const current = evaluate(target, shifts);
    show(
      lead,
      answer(given, strongest.length ? listed(strongest) : "no value moves the prediction", "."),
    );
    show(
      list,
      rows.length
        ? table("Input values", columns, rows, { pageSize: 20, foot })
        : empty("Every input is fixed."),
    );
    show(
      summary,
      shifts.length > 0 &&
        facts(outputs.map(([name, output, format]) => [name, strong(format(current[output]))])),
    );
  });
  return [
    lead,
    h(
      ".split.narrow",
      list,
      card("Fix inputs", summary, findable(fields, names(target.inputs), "inputs")),
    ),
  ];
}
