// The reader's place and choices, which are kept in the address after its `#`.

// Browsers refuse a page that rewrites its address much faster than this.
const PROMPT_WRITES = { most: 50, within: 10_000, delay: 250 };
// A notebook's frame has no address of its own.
const HAS_ADDRESS = location.protocol !== "about:";

const place = { settings: null, scope: "", read: new Set(), draw: null, writes: 0, timer: null };

/** Settings made from now on belong to this model, or to the structure's pages if it is null. */
function enterScope(model) {
  place.scope = model === null ? "" : `${model}.`;
}

const slug = (label) => label.toLowerCase().replaceAll(" ", "-");

/** One text in the address. It is null if absent, and setting it to "" or null removes it. */
function setting(name) {
  const key = place.scope + name;
  place.read.add(key);
  return {
    get: () => place.settings.get(key),
    /** Where its text is among `keys`. A stale or damaged link gives `otherwise`. */
    positionIn(keys, otherwise) {
      const position = keys.indexOf(place.settings.get(key));
      return position < 0 ? otherwise : position;
    },
    set(value) {
      if (value === null || value === "") place.settings.delete(key);
      else place.settings.set(key, value);
      writeAddress();
    },
  };
}

/** Make a change as a new step of the browser's history, so that Back undoes it. */
function takeStep(change) {
  catchUp();
  if (HAS_ADDRESS) history.pushState(null, "", location.href);
  change();
  catchUp();
}

/** Go to another view, given as settings by name. */
function visit(changes) {
  takeStep(() => {
    for (const [name, value] of Object.entries(changes)) setting(name).set(value);
  });
  place.draw();
  scrollTo(0, 0);
}

function replaceAddress() {
  clearTimeout(place.timer);
  place.timer = null;
  history.replaceState(null, "", `#${place.settings}`);
}

function catchUp() {
  if (place.timer !== null) replaceAddress();
}

function writeAddress() {
  if (!HAS_ADDRESS) return;
  if (place.writes < PROMPT_WRITES.most) {
    place.writes++;
    setTimeout(() => place.writes--, PROMPT_WRITES.within);
    replaceAddress();
  } else {
    clearTimeout(place.timer);
    place.timer = setTimeout(replaceAddress, PROMPT_WRITES.delay);
  }
}

/** Draw what the address says, now and after Back, Forward or a pasted link. */
function followAddress(draw) {
  function restore() {
    const earlier = place.settings ?? [];
    clearTimeout(place.timer);
    place.settings = new URLSearchParams(location.hash.slice(1));
    place.read.clear();
    draw();
    // The address decides what is shown. Choices made since, in other views, are not forgotten.
    const elsewhere = [...earlier].filter(([key]) => !place.read.has(key));
    for (const [key, value] of elsewhere) place.settings.set(key, value);
    if (elsewhere.length) writeAddress();
  }
  place.draw = draw;
  addEventListener("popstate", restore);
  restore();
}
