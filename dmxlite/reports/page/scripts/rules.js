// Association rules and itemsets. A row has its figures, and then its items' numbers.

const ITEM_NAMES = {
  Short: ([name, , value]) => (value === "Existing" ? name : condition(name, value)),
  Long: ([, longName, value]) => condition(longName, value),
};

/** Its value is 0 for any item, or else one more than an item's position in `offered`. */
function itemField(label, items, used) {
  const short = (item) => ITEM_NAMES.Short(items[item]);
  const offered = [...new Set(used)].sort((one, other) =>
    ALPHABET.compare(short(one), short(other)),
  );
  const keys = ["", ...offered.map((item) => ITEM_NAMES.Long(items[item]))];
  const list = selectField(label, ["Any item", ...offered.map(short)], { keys });
  return Object.assign(list, {
    admits: (members) => !list.current || members.includes(offered[list.current - 1]),
  });
}

/**
 * Filters above `draw(rows, captions)`. `sides` maps a list's label to a row's items that it looks
 * among, and `floors` a box's label to the figure that must reach it.
 */
function filteredLists(rows, items, sides, floors, draw) {
  const lists = Object.entries(sides).map(([label, itemsOf]) => [
    itemField(label, items, rows.flatMap(itemsOf)),
    itemsOf,
  ]);
  const boxes = Object.entries(floors).map(([label, figure]) => [numberField(label), figure]);
  const style = selectField("Item names", Object.keys(ITEM_NAMES));
  const controls = [...lists, ...boxes].map(([element]) => element).concat(style);
  const passes = (row) =>
    lists.every(([list, itemsOf]) => list.admits(itemsOf(row))) &&
    boxes.every(([box, figure]) => box.current === null || figure(row) >= box.current);
  const [lead, body] = [group(), group()];
  watch(controls, () => {
    const [wrong, kept] = [wrongNumbers(controls), rows.filter(passes)];
    const captions = items.map(Object.values(ITEM_NAMES)[style.current]);
    const [sentence, list] = kept.length
      ? draw(kept, captions)
      : [`None of the ${whole(rows.length)} passes these filters.`];
    show(lead, wrong || answer(sentence));
    show(body, list);
  });
  return [lead, controls, body];
}

function whyNoRules({ itemsets }) {
  return itemsets.some((itemset) => itemset.length > 2)
    ? "The model has no rules: items occur together, but no rule reaches MINIMUM_PROBABILITY and MINIMUM_IMPORTANCE. Lower them, and train it again."
    : "The model has no rules, since no two items occur together in enough cases. Lower MINIMUM_SUPPORT, and train it again.";
}

function ruleTable(view) {
  const { rules, items } = view;
  if (!rules.length) return empty(whyNoRules(view));
  const [probability, importance, cases] = range(3).map((index) => (rule) => rule[index]);
  const [left, right] = [(rule) => rule.slice(3, -1), (rule) => rule.slice(-1)];
  const floors = {
    "Least probability": probability,
    "Least importance": importance,
    "Least cases": cases,
  };
  const largest = most(rules.map((rule) => Math.abs(importance(rule))));
  return filteredLists(
    rules,
    items,
    { "If a case has": left, "It also has": right },
    floors,
    (kept, captions) => {
      const named = (side) => (rule) => side(rule).map((item) => captions[item]);
      const columns = [
        itemsColumn("If a case has", named(left)),
        { ...itemsColumn("It also has", named(right)), cell: (rule) => strong(named(right)(rule)) },
        numberColumn("Probability", probability, decimal, {
          cell: (rule) => bar(probability(rule), decimal(probability(rule))),
        }),
        numberColumn("Importance", importance, decimal, {
          cell: (rule) =>
            bar(
              Math.abs(importance(rule)) / largest,
              decimal(importance(rule)),
              colorAt(importance(rule) < 0 ? 5 : 2),
            ),
        }),
        numberColumn("Cases", cases, whole),
      ];
      const best = kept[indexOfMost(kept.map(probability))];
      const foot =
        "At an importance of 0 the left side makes no difference, and at 1 it makes the right side ten times as likely.";
      return [
        [
          [
            `The likeliest of ${counted(kept.length, "rule")}: a case with `,
            listed(named(left)(best).map(strong)),
          ],
          [
            " also has ",
            strong(named(right)(best)),
            ` with a probability of ${decimal(probability(best))}, as seen in ${counted(cases(best), "case")}.`,
          ],
        ],
        table("Rules", columns, kept, { sortBy: "Probability", foot }),
      ];
    },
  );
}

function itemsetTable({ itemsets, items, cases }) {
  if (!itemsets.length)
    return empty(
      "No itemset is in enough cases. Lower MINIMUM_SUPPORT, and train the model again.",
    );
  const [support, members] = [(itemset) => itemset[0], (itemset) => itemset.slice(1)];
  const size = (itemset) => itemset.length - 1;
  return filteredLists(
    itemsets,
    items,
    { "With the item": members },
    { "Least cases": support, "Least size": size },
    (kept, captions) => {
      const named = (itemset) => members(itemset).map((item) => captions[item]);
      const columns = [
        itemsColumn("Items", named),
        shareColumn("Cases", support, whole, support(itemsets[0])),
        numberColumn("Size", size, whole),
      ];
      const best = kept[indexOfMost(kept.map(support))];
      return [
        [
          `The commonest of ${counted(kept.length, "itemset")} is `,
          listed(named(best).map(strong)),
          `, in ${percent(support(best) / cases)} of the cases.`,
        ],
        table("Itemsets", columns, kept, { sortBy: "Cases" }),
      ];
    },
  );
}

const itemsColumn = (name, items) =>
  textColumn(name, (row) => items(row).join(", "), { items, cell: (row) => chips(items(row)) });

function itemNetwork(view) {
  const { nodes, links } = view.graph;
  if (!links.length)
    return empty(
      view.rules.length ? "No rule leads from a single item to another." : whyNoRules(view),
    );
  const boxes = nodes.map((caption) => ({ name: caption.replace(/ = Existing$/, "") }));
  const [from, to, chance] = links[0];
  return [
    answer(
      "The strongest link leads from ",
      strong(boxes[from].name),
      " to ",
      strong(boxes[to].name),
      `, with a probability of ${decimal(chance)}.`,
    ),
    linkedBoxes(boxes, links, "Each arrow is a rule from one item to another.", {
      measure: "Probability",
      format: decimal,
      spacing: [200, 100],
    }),
  ];
}
