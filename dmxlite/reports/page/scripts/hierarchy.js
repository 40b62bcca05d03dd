// Nodes with parents, which open and close by mouse and by keyboard.

/** Gives each node `children`, `above` and its `level`. Returns a Map by position in the content. */
function linkNodes(nodes) {
  const inOrder = nodes.toSorted((one, other) => one.at - other.at);
  const linked = new Map(inOrder.map((node) => [node.at, { ...node, children: [] }]));
  for (const node of linked.values()) {
    node.above = linked.get(node.parent);
    node.level = (node.above?.level ?? 0) + 1;
    node.above?.children.push(node);
  }
  return linked;
}

/** Depth first, among the children that `childrenOf` gives. */
function descend(root, childrenOf = (node) => node.children) {
  const [found, waiting] = [[], [root]];
  while (waiting.length) {
    const node = waiting.pop();
    found.push(node);
    for (const child of childrenOf(node).toReversed()) waiting.push(child);
  }
  return found;
}

/** A node and its ancestors, the root first. */
function pathTo(node) {
  const path = [];
  for (let step = node; step; step = step.above) path.unshift(step);
  return path;
}

/**
 * Keeps which nodes are open and which is chosen, in settings named after `id`. Nodes need an `id`.
 * `draw(visible, item)` lays the nodes out, making each one's element with `item`.
 * Nothing is drawn before the first `openTo(levels)`.
 */
function hierarchy(root, id, draw, onSelect) {
  const [savedNode, savedToggles] = [setting(`${id}.node`), setting(`${id}.toggled`)];
  // These nodes are open though they are below `levels`, or closed though they are above.
  const toggled = new Set(savedToggles.get()?.split("-").map(Number));
  let selected = descend(root).find((node) => node.id === savedNode.get()) ?? root;
  let [levels, visible, kept] = [null, [], null];

  const isOpen = (node) => (kept ? kept.has(node) : node.level < levels !== toggled.has(node.at));
  const shownChildren = (node) =>
    isOpen(node) ? node.children.filter((child) => kept?.has(child) ?? true) : [];
  const canToggle = (node) => node.children.length > 0 && !kept;

  function item(node, selector, attributes, ...children) {
    const onclick = (event) => {
      event.stopPropagation();
      toggle(node);
    };
    node.element = h(
      selector,
      {
        ...attributes,
        role: "treeitem",
        tabindex: -1,
        "aria-level": node.level,
        "aria-expanded": node.children.length ? isOpen(node) : null,
        onclick: () => pick(node),
        onkeydown: (event) => onKey(event, node),
      },
      canToggle(node) &&
        h("span.toggle", { "aria-hidden": true, onclick }, isOpen(node) ? "−" : "+"),
      children,
    );
    return node.element;
  }

  function mark(isSelected) {
    selected.element?.setAttribute("aria-selected", isSelected);
    selected.element?.setAttribute("tabindex", isSelected ? 0 : -1);
  }

  function pick(node) {
    mark(false);
    selected = node;
    mark(true);
    savedNode.set(node === root ? null : node.id);
    savedToggles.set([...toggled].join("-"));
    node.element.focus();
    onSelect(node);
  }

  function flip(node) {
    if (!toggled.delete(node.at)) toggled.add(node.at);
  }

  function openWayTo(node) {
    for (const step of pathTo(node).slice(0, -1)) if (!isOpen(step)) flip(step);
  }

  function toggle(node) {
    if (!canToggle(node)) return;
    flip(node);
    redraw();
    pick(node);
    for (const shown of [shownChildren(node).at(-1), node, shownChildren(node)[0]])
      shown?.element.scrollIntoView({ block: "nearest", inline: "nearest" });
  }

  function onKey(event, node) {
    const position = visible.indexOf(node);
    const [child] = shownChildren(node);
    const action = {
      ArrowDown: () => pick(visible[position + 1] ?? node),
      ArrowUp: () => pick(visible[position - 1] ?? node),
      ArrowRight: () => (child ? pick(child) : toggle(node)),
      ArrowLeft: () => (child && !kept ? toggle(node) : pick(node.above ?? node)),
      Enter: () => toggle(node),
      Home: () => pick(root),
    }[event.key];
    if (!action || event.altKey || event.metaKey) return;
    event.preventDefault();
    action();
  }

  function redraw() {
    visible = descend(root, shownChildren);
    for (const node of visible) node.shown = shownChildren(node);
    draw(visible, item);
    selected = pathTo(selected).findLast((node) => visible.includes(node));
    mark(true);
    onSelect(selected);
  }

  /** The first call keeps what the address has open, and opens the way to its chosen node. */
  function openTo(count) {
    const isFirst = levels === null;
    levels = count;
    if (isFirst) {
      openWayTo(selected);
      return redraw();
    }
    toggled.clear();
    savedToggles.set(null);
    redraw();
    savedNode.set(selected === root ? null : selected.id);
  }

  /** Show only these nodes and their ancestors, and choose one of them. Null shows all again. */
  function narrowTo(nodes) {
    kept = nodes && new Set([root, ...nodes.flatMap(pathTo)]);
    if (nodes?.length && !nodes.includes(selected)) [selected] = nodes;
    if (!nodes) openWayTo(selected);
    redraw();
  }

  return { openTo, narrowTo, redraw, chosen: () => selected };
}
