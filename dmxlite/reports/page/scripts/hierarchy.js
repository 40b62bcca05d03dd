// Nodes with parents, which open and close by mouse and by keyboard.

/** Gives each node `children` and `above`. Returns a Map by position in the content. */
function linkNodes(nodes) {
  const linked = new Map(
    nodes
      .toSorted((one, other) => one.at - other.at)
      .map((node) => [node.at, { ...node, children: [] }]),
  );
  for (const node of linked.values()) {
    node.above = linked.get(node.parent);
    node.level = (node.above?.level ?? 0) + 1;
    node.above?.children.push(node);
  }
  return linked;
}

/** Depth first. */
function descend(root, isEntered = () => true) {
  const [found, waiting] = [[], [root]];
  while (waiting.length) {
    const node = waiting.pop();
    found.push(node);
    if (isEntered(node)) waiting.push(...node.children.toReversed());
  }
  return found;
}

/**
 * Keeps which nodes are open and which is chosen.
 * `draw(visible, item)` lays the nodes out, making each one's element with `item`.
 */
function hierarchy(root, draw, onSelect) {
  let [selected, visible] = [root, []];

  function item(node, selector, attributes, ...children) {
    const hasChildren = node.children.length > 0;
    const toggle =
      hasChildren &&
      h(
        "span.toggle",
        { "aria-hidden": true, onclick: () => setOpen(node, !node.isOpen) },
        node.isOpen ? "−" : "+",
      );
    node.element = h(
      selector,
      {
        ...attributes,
        role: "treeitem",
        tabindex: -1,
        "aria-level": node.level,
        "aria-expanded": hasChildren ? Boolean(node.isOpen) : null,
        onclick: () => pick(node, true),
        onkeydown: (event) => onKey(event, node),
      },
      toggle,
      children,
    );
    return node.element;
  }

  function pick(node, takesFocus) {
    mark(selected, false);
    selected = node;
    mark(selected, true);
    if (takesFocus) node.element.focus();
    onSelect(node);
  }

  function mark({ element }, isSelected) {
    element.setAttribute("aria-selected", isSelected);
    element.tabIndex = isSelected ? 0 : -1;
  }

  function setOpen(node, isOpen) {
    node.isOpen = isOpen;
    redraw();
    pick(node, true);
  }

  function onKey(event, node) {
    const at = visible.indexOf(node);
    const canOpen = node.children.length > 0;
    const action = {
      ArrowDown: () => pick(visible[at + 1] ?? node, true),
      ArrowUp: () => pick(visible[at - 1] ?? node, true),
      ArrowRight: () =>
        canOpen && !node.isOpen ? setOpen(node, true) : pick(node.children[0] ?? node, true),
      ArrowLeft: () =>
        canOpen && node.isOpen ? setOpen(node, false) : pick(node.above ?? node, true),
      Enter: () => setOpen(node, !node.isOpen),
      Home: () => pick(root, true),
    }[event.key];
    if (!action) return;
    event.preventDefault();
    action();
  }

  function redraw() {
    visible = descend(root, (node) => node.isOpen);
    draw(visible, item);
    pick(visible.includes(selected) ? selected : root, false);
  }

  return redraw;
}
