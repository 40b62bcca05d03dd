// What a tree's nodes hold: the list of its leaves, and one node's rule, histogram or formula.

const stepsTo = (node) =>
  pathTo(node)
    .slice(1)
    .map((step) => step.caption);
const ruleOf = (node) => stepsTo(node).join(" and ") || "All";

function leavesViewer(view) {
  return chooseNamed("Target", linkTrees(view), (tree) => {
    if (!tree.states.length) {
      const format = spanning(
        tree.nodes.map((node) => node.mean),
        tree.isDate,
      );
      const mean = numberColumn("Mean", (leaf) => leaf.mean, format);
      return leafTable(
        tree,
        `mean ${tree.name}`,
        mean,
        numberColumn("Deviation", (leaf) => leaf.deviation, tree.isDate ? number : format),
      );
    }
    const ofState = (state) =>
      leafTable(
        tree,
        `share of ${condition(tree.name, tree.states[state])}`,
        numberColumn("Share", (leaf) => leaf.counts[state] / leaf.support, percent),
        textColumn("Commonest", (leaf) => tree.states[indexOfMost(leaf.counts)]),
      );
    return choose("State", tree.states, ofState, { initial: usualState(tree.states) });
  });
}

function leafTable(tree, figureName, figure, other) {
  const leaves = tree.nodes
    .filter((node) => node.isLeaf && node.support > 0)
    .sort((one, next) => figure.value(next) - figure.value(one) || next.support - one.support);
  if (!leaves.length)
    return empty(
      "The file has no room for this tree's leaves. Write a report on this model alone.",
    );
  const ruleCell = (leaf) => {
    const onclick = () => visit({ tab: "Tree", "tree.node": leaf.id });
    return h(
      "button.rule",
      { type: "button", title: "Show in the tree", onclick },
      chips(leaf.above ? stepsTo(leaf) : ["All"]),
    );
  };
  // An exact filter may name a whole condition, or just the state that a leaf's cases have.
  const items = (leaf) =>
    stepsTo(leaf).flatMap((step) => [step, step.replace(/^.*(?<! not) = '?(.*?)'?$/, "$1")]);
  const columns = [
    textColumn("Rule", ruleOf, { items, cell: ruleCell }),
    figure,
    numberColumn("Cases", (leaf) => leaf.support, whole),
    other,
  ];

  function list(fewest) {
    const kept = leaves.filter((leaf) => leaf.support >= fewest);
    if (!kept.length) return empty("No leaf has so many cases.");
    const [best] = kept;
    return [
      answer(
        `Of ${counted(kept.length, "leaf", "leaves")}, the highest ${figureName} is `,
        [strong(textOf(figure, best)), `, in the ${counted(best.support, "case")}`],
        best.above ? ` where ${ruleOf(best)}.` : ".",
      ),
      table("Leaves", columns, kept, {
        sortBy: figure.name,
        context: [textColumn("Node", (leaf) => leaf.id)],
        foot: "Choose a rule to see its leaf in the tree. A leaf of few cases may be extreme by chance.",
      }),
    ];
  }

  const floor = numberField("Least cases");
  return [floor, following([floor], (fewest) => wrongNumbers([floor]) || list(fewest))];
}

function nodeDetails(tree, node) {
  const steps = stepsTo(node);
  const summary = [
    ["Cases", whole(node.support)],
    ["Node", node.id],
  ];
  if ("mean" in node)
    summary.push(["Mean and deviation", plusMinus(node.mean, node.deviation, tree.isDate)]);
  if ("error" in node)
    summary.push(["Residual deviation", tree.isDate ? inDays(node.error) : number(node.error)]);
  return [
    card(
      steps.length ? "Cases where" : "All cases",
      steps.length > 0 && bullets(steps),
      facts(summary),
    ),
    node.counts ? histogramTable(tree, node) : "intercept" in node && formulaCards(tree, node),
  ];
}

function loneFormula(tree, root) {
  const [summary, formula] = nodeDetails(tree, root);
  const lead = root.terms.length
    ? [
        `${tree.name} is estimated by `,
        strong(`one formula of ${counted(root.terms.length, "term")}`),
        " for all cases.",
      ]
    : [
        `No input tells enough about ${tree.name}, so `,
        strong("every case gets the same estimate"),
        ".",
      ];
  return [answer(lead), split(h(".side", formula), summary)];
}

/** The states that the file leaves out share a row. */
function histogramRows({ states, hasOthers }, { counts, support }) {
  const rows = states.map((name, index) => ({
    name,
    count: counts[index],
    color: stateColor(name, index),
  }));
  if (hasOthers)
    rows.push({ name: "(Others)", count: Math.max(0, support - sum(counts)), color: PALE_GREY });
  return rows.map((row) => ({ ...row, share: row.count / support }));
}

function histogramTable(tree, node) {
  const columns = [
    textColumn("State", (row) => row.name, { cell: (row) => keyed(row.color, row.name) }),
    numberColumn("Cases", (row) => row.count, whole),
    numberColumn("Share", (row) => row.share, percent),
  ];
  return table(tree.name, columns, histogramRows(tree, node), {
    id: "histogram",
    context: [textColumn("Rule", () => ruleOf(node))],
  });
}

/** A date is counted in days from its mean, so that no figure is a count of days since 1970. */
function formulaCards({ name, isDate, meanDates }, node) {
  const originOf = (term) => (Object.hasOwn(meanDates, term) ? meanDates[term] : null);
  const intercept =
    node.intercept + sum(node.terms.map(([term, weight]) => weight * originOf(term)));
  const terms = node.terms.map(([term, weight]) => [
    originOf(term) === null ? term : `(days from ${date(originOf(term))} to ${term})`,
    weight,
  ]);
  const fine = number.finer().finer();
  const start = isDate ? date.finer()(intercept) : fine(intercept);
  const steps = terms.map(
    ([term, weight]) =>
      ` ${weight < 0 ? "−" : "+"} ${fine(Math.abs(weight))}${isDate ? " days" : ""} × ${term}`,
  );
  const columns = [
    textColumn("Term", (row) => row[0]),
    numberColumn("Coefficient", (row) => row[1], fine),
  ];
  const rows = isDate ? terms : [["(Intercept)", intercept], ...terms];
  return [
    card(
      "Formula",
      h(
        "p.formula",
        `${name} = ${start}`,
        steps.map((step) => h("span", step)),
      ),
    ),
    terms.length > 0 &&
      table("Terms", columns, rows, { context: [textColumn("Rule", () => ruleOf(node))] }),
  ];
}
