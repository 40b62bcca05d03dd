// Tabs that draw their panel when chosen. Arrow keys, Home and End move among them.

const TAB_STEPS = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 };

/** Each of `pages` has a `name`, maybe a richer `label`, and `draw`. */
function tabs(title, pages, memory = new Map()) {
  const panel = h(".panel", { role: "tabpanel", id: newId() });
  const buttons = pages.map((page, at) =>
    h(
      "button",
      {
        type: "button",
        role: "tab",
        id: newId(),
        "aria-controls": panel.id,
        onclick: () => open(at),
      },
      page.label ?? page.name,
    ),
  );
  const list = h(".tabs", { role: "tablist", "aria-label": title, onkeydown }, buttons);

  function open(chosen) {
    buttons.forEach((tab, at) => {
      tab.setAttribute("aria-selected", at === chosen);
      tab.tabIndex = at === chosen ? 0 : -1;
    });
    memory.set(title, pages[chosen].name);
    panel.setAttribute("aria-labelledby", buttons[chosen].id);
    show(panel, pages[chosen].draw());
  }

  function onkeydown(event) {
    const step = TAB_STEPS[event.key];
    const next = step ? buttons.indexOf(event.target) + step : { Home: 0, End: -1 }[event.key];
    if (next === undefined) return;
    event.preventDefault();
    const at = (next + pages.length) % pages.length;
    buttons[at].focus();
    open(at);
  }

  open(Math.max(0, names(pages).indexOf(memory.get(title))));
  return [list, panel];
}
