// The address holds all that is chosen, as in #matrix?matrix=A+%2B+B+in+S&matrix.call=borderline.
// Before the question mark is the id of the part in view.

function parsed(hash) {
  const [, place, query] = hash.match(/^#?([^?]*)\??(.*)/);
  return { place, choices: new URLSearchParams(query) };
}

const address = {
  listeners: [],

  /** What is chosen in one gallery. Its own name holds the title of its row. */
  of(name) {
    const own = [...parsed(location.hash).choices].filter(([key]) => key.split(".")[0] === name);
    return Object.fromEntries(own.map(([key, value]) => [key.slice(name.length + 1) || "title", value]));
  },

  /** The present address, with other choices for some galleries. */
  with(place, galleries) {
    const { choices } = parsed(location.hash);
    for (const [name, own] of Object.entries(galleries)) {
      for (const key of [...choices.keys()]) if (key.split(".")[0] === name) choices.delete(key);
      for (const [key, value] of Object.entries(own)) if (value) choices.set(key === "title" ? name : `${name}.${key}`, value);
    }
    return `#${place}${String(choices) && "?"}${choices}`;
  },

  /** Typing replaces the last step, so that Back does not undo it a letter at a time. */
  async go(hash, { replace = false, scroll = false } = {}) {
    history[replace || hash === location.hash ? "replaceState" : "pushState"]({ seen: true }, "", hash);
    await this.follow(scroll);
  },

  /** A link names only its own gallery, so the others stay as they are. */
  link(hash) {
    const { place, choices } = parsed(hash);
    const galleries = {};
    for (const [key, value] of choices) {
      const [name, field = "title"] = key.split(".");
      (galleries[name] ??= {})[field] = value;
    }
    return this.go(this.with(place, galleries), { scroll: true });
  },

  async follow(scroll) {
    await Promise.all(this.listeners.map((listener) => listener()));
    const part = scroll && document.getElementById(parsed(location.hash).place);
    if (!part) return;
    part.tabIndex = -1;
    part.focus({ preventScroll: true });
    part.scrollIntoView();
  },
};

// On Back, the browser itself returns to where the reader was.
addEventListener("popstate", ({ state }) => address.follow(!state));

addEventListener("click", (event) => {
  const hash = event.target.closest?.("a[href^='#']")?.getAttribute("href");
  if (!hash || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  address.link(hash);
});
