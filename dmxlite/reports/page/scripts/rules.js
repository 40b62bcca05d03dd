// Association rules and itemsets. A row has its figures, and then its items' numbers.

/** `draw(captions)` gives a table, which is drawn again when the reader asks for other names. */
function withItemNames(items, memory, draw) {
  const styles = {
    Short: ([name, , value]) => (value === "Existing" ? name : condition(name, value)),
    Long: ([, longName, value]) => condition(longName, value),
  };
  return choose(
    "Item names",
    Object.keys(styles),
    (at) => draw(items.map(Object.values(styles)[at])),
    { memory },
  );
}

/** Number fields, each the least that one figure of a row may be. `floors` keeps what is typed. */
function floorFields(list, rows, figures, floors) {
  function apply() {
    list.setRows(
      rows.filter((row) => figures.every(([label, figure]) => !(figure(row) < floors.get(label)))),
    );
  }
  apply();
  return figures.map(([label]) => {
    const control = numberField(label, null, (value) => {
      floors.set(label, value);
      apply();
    });
    Object.assign(control.querySelector("input"), {
      placeholder: "any",
      valueAsNumber: floors.get(label) ?? NaN,
    });
    return control;
  });
}

function ruleTable({ rules, items }, memory) {
  const largest = most(rules.map((rule) => Math.abs(rule[1])));
  return withItemNames(items, memory, (captions) => {
    const left = (rule) => rule.slice(3, -1).map((item) => captions[item]);
    const list = table(
      "Rules",
      [
        textColumn("If a case has", (rule) => left(rule).join(", "), {
          cell: (rule) => chips(left(rule)),
        }),
        textColumn("It also has", (rule) => captions[rule.at(-1)], {
          cell: (rule) => h("b", captions[rule.at(-1)]),
        }),
        numberColumn("Probability", (rule) => rule[0], decimal, {
          cell: (rule) => bar(rule[0], decimal(rule[0])),
        }),
        numberColumn("Importance", (rule) => rule[1], decimal, {
          cell: (rule) =>
            bar(Math.abs(rule[1]) / largest, decimal(rule[1]), colorAt(rule[1] < 0 ? 5 : 2)),
        }),
        numberColumn("Cases", (rule) => rule[2], whole),
      ],
      [],
      { sortBy: 2 },
    );
    return [
      floorFields(
        list,
        rules,
        [
          ["Least probability", (rule) => rule[0]],
          ["Least importance", (rule) => rule[1]],
        ],
        memory,
      ),
      list,
      hint(
        "At an importance of 0 the left side makes no difference, and at 1 it makes the right side ten times as likely.",
      ),
    ];
  });
}

function itemsetTable({ itemsets, items }, memory) {
  return withItemNames(items, memory, (captions) => {
    const members = (itemset) => itemset.slice(1).map((item) => captions[item]);
    const [support, size] = [(itemset) => itemset[0], (itemset) => itemset.length - 1];
    const list = table(
      "Itemsets",
      [
        textColumn("Items", (itemset) => members(itemset).join(", "), {
          cell: (itemset) => chips(members(itemset)),
        }),
        numberColumn("Size", size, whole),
        numberColumn("Cases", support, whole, {
          isWide: true,
          cell: (itemset) => bar(itemset[0] / itemsets[0][0], whole(itemset[0])),
        }),
      ],
      [],
      { sortBy: 2 },
    );
    return [
      floorFields(
        list,
        itemsets,
        [
          ["Least cases", support],
          ["Least size", size],
        ],
        memory,
      ),
      list,
    ];
  });
}

const chips = (texts) => texts.map((text) => [h("span.chip", text), " "]);

function itemNetwork({ graph: { nodes, links } }) {
  const shortened = nodes.map((caption) => caption.replace(/ = Existing$/, ""));
  const explanation = "Each arrow is a rule from one item to another.";
  return dependencyNetwork(
    { nodes: shortened, links },
    { measure: "Probability", format: decimal, explanation, spacing: [200, 100] },
  );
}
