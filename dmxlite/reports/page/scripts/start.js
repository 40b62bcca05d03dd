// The pages of a report, and the tabs of each model.

const groupTabs = (within) => [
  ["Profiles", (view) => within(view, profileGrid)],
  ["Characteristics", (view) => within(view, characteristics)],
  ["Discrimination", (view) => within(view, discrimination)],
];
const withGroups = (profiles, noun, draw) =>
  profiles.attributes.length
    ? draw(profiles, noun)
    : empty("The model kept no input, so there is nothing to compare.");

function treeTabs({ trees, forecasts }) {
  // A series' tree is on its Model tab.
  if (!trees || forecasts) return [];
  if (trees.nodes.every((node) => !node.parent && !node.counts)) return [["Formula", treeViewer]];
  return [
    ["Tree", treeViewer],
    ["Leaves", leavesViewer],
  ];
}

/** For each view in a model's data, its tabs: a name and `draw(view)`. */
const viewerTabs = (views) => ({
  forecasts: [
    ["Forecasts", forecastViewer],
    ["Model", (view) => seriesModel(view, views.trees)],
  ],
  backTest: [["Back-test", backTestViewer]],
  anomalies: [["Anomalies", anomalyViewer]],
  learners: [["Summary", learnerViewer]],
  trees: treeTabs(views),
  networks: [["Influences", networkViewer]],
  coefficients: [["Coefficients", coefficientViewer]],
  dependencies: [["Dependency network", dependencyNetwork]],
  states: groupTabs((view, draw) =>
    chooseNamed("Target", view.targets, (target) => withGroups(target, "State", draw)),
  ),
  clusters: [
    ["Diagram", clusterDiagram],
    ...groupTabs((view, draw) => withGroups(view, "Cluster", draw)),
  ],
  chains: [
    ["State transitions", transitions],
    ["Sequences", sampleSequences],
  ],
  rules: [
    ["Rules", ruleTable],
    ["Itemsets", itemsetTable],
    ["Dependency network", itemNetwork],
  ],
  content: [["Content", contentViewer]],
});

const pageHeading = (title, about) => h("header.title", h("h1", title), h("p", about));

function modelPage({ name, algorithm, predicts, cases, isFiltered, weight, thresholds, views }) {
  enterScope(name);
  if (cases === null) return [pageHeading(name, algorithm), empty("This model is not trained.")];
  const tabsOf = viewerTabs(views);
  const pages = Object.entries(views).flatMap(([kind, view]) =>
    tabsOf[kind].map(([tab, draw]) => ({ name: tab, draw: () => [draw(view), notes(view.notes)] })),
  );
  const about = [
    algorithm,
    predicts.length && `predicts ${predicts.join(", ")}`,
    `${counted(cases, "training case")}${isFiltered ? ", after its filter" : ""}`,
    weight && `weighed by ${weight}`,
    ...thresholds.map(thresholdRule),
  ];
  return [pageHeading(name, about.filter(Boolean).join(" · ")), tabs("Viewers", pages)];
}

function structurePages(report) {
  const charted = report.accuracy.filter(({ kind }) => kind === "states" || kind === "number");
  const targets = (leaderboards) =>
    leaderboards.length === 1 ? leaderboards[0].name : "their targets";
  const page = (name, about, draw, title = name) => ({
    name,
    draw() {
      enterScope(null);
      return [pageHeading(title, about), draw()];
    },
  });
  return [
    page(
      "Overview",
      "The models of this mining structure",
      () => overviewPage(report),
      report.title,
    ),
    charted.length &&
      page("Accuracy", `How well the models predict ${targets(charted)}`, () =>
        accuracyPage(report, charted),
      ),
    report.importance.length &&
      page("Importance", "Which inputs the models rely on", () => importancePage(report)),
    report.folds.length &&
      page("Cross-validation", "How much the scores depend on which cases were learnt from", () =>
        foldsPage(report),
      ),
  ].filter(Boolean);
}

function wholeReport(report) {
  const models = report.models.map((model, index) => ({
    key: `model.${model.name}`,
    label: h(
      "span.model",
      swatch(colorAt(index)),
      h("span", model.name, h("small", model.algorithm)),
    ),
    draw: () => modelPage(model),
  }));
  const pages = structurePages(report);
  // With nothing to rank, a lone model's viewer says more than the overview.
  const initial = report.accuracy.length || models.length > 1 ? 0 : pages.length;
  enterScope(null);
  const [list, panel] = tabs("Pages", [...pages, ...models], {
    id: "page",
    initial,
    onOpen: () => scrollTo(0, 0),
  });
  return h(
    ".frame",
    h("nav", h(".brand", h("small", "dmxlite report"), strong(report.title)), list),
    h("main", panel),
  );
}

function start() {
  const report = JSON.parse(document.getElementById("report").textContent);
  const root = document.body.appendChild(h("div"));
  followAddress(() =>
    show(
      root,
      report.accuracy
        ? wholeReport(report)
        : h("main.alone", h(".panel", modelPage(report.models[0]))),
    ),
  );
}

// The other scripts' constants exist only once all have run.
addEventListener("DOMContentLoaded", start);
