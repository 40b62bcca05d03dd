// Tabs that draw their panel when chosen. Arrow keys, Home and End move among them.

const TAB_STEPS = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 };

/** Each of `pages` has a `name` and `draw`, and maybe a richer `label` and a `key` for the address. */
function tabs(title, pages, { id = "tab", initial = 0, onOpen } = {}) {
  const [saved, keys] = [setting(id), pages.map((page) => page.key ?? page.name)];
  const panel = h(".panel", { role: "tabpanel", id: newId() });
  const buttons = pages.map((page, index) =>
    h(
      "button",
      {
        type: "button",
        role: "tab",
        id: newId(),
        "aria-controls": panel.id,
        onclick: () => go(index),
      },
      page.label ?? page.name,
    ),
  );
  const list = h(".tabs", { role: "tablist", "aria-label": title, onkeydown }, buttons);
  let current = saved.positionIn(keys, initial);

  function open() {
    buttons.forEach((tab, index) => {
      tab.setAttribute("aria-selected", index === current);
      tab.tabIndex = index === current ? 0 : -1;
    });
    panel.setAttribute("aria-labelledby", buttons[current].id);
    show(panel, pages[current].draw());
  }

  /** A key that is held down passes many tabs, and they are one step. */
  function go(index, isStep = true) {
    if (index === current) return;
    current = index;
    if (isStep) takeStep(() => saved.set(keys[index]));
    else saved.set(keys[index]);
    open();
    onOpen?.();
  }

  function onkeydown(event) {
    const step = TAB_STEPS[event.key];
    const next = step ? buttons.indexOf(event.target) + step : { Home: 0, End: -1 }[event.key];
    // Alt and an arrow is the browser's Back or Forward.
    if (next === undefined || event.altKey || event.metaKey) return;
    event.preventDefault();
    const index = (next + pages.length) % pages.length;
    buttons[index].focus();
    go(index, !event.repeat);
  }

  open();
  return [list, panel];
}
