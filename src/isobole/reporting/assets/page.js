// Ties the address to the tables and figures, and starts the page.

const index = await unpack("index");
const galleries = {};

class Gallery {
  constructor(root) {
    this.name = root.dataset.gallery;
    const { rows, table, wells, missing } = index.galleries[this.name];
    Object.assign(this, { rows, missing, panel: root.querySelector(".chosen") ?? root.firstElementChild });
    this.cards = [...root.querySelectorAll("figure")].map((figure) => new Card(figure, this));
    this.wells = wells.length ? new Wells(root.querySelector(".wells"), wells) : null;
    if (table) {
      const opener = (row) => element("a", { href: this.addressOf(row) });
      const change = (more, how) => address.go(address.with(root.id, { [this.name]: { ...this.choices, ...more } }), how);
      this.table = new Table(root.querySelector(".listing"), { ...table, values: rows }, change, opener);
    } else {
      this.select = root.querySelector("select");
      this.select.append(...rows.title.map((title) => element("option", {}, title)));
      this.select.onchange = () => address.go(this.addressOf(this.select.selectedIndex));
    }
    for (const button of root.querySelectorAll("[data-step]")) button.onclick = () => this.step(+button.dataset.step);
    address.listeners.push(() => this.follow());
  }

  addressOf(row, choices = { ...this.choices, page: "" }) {
    return address.with(this.name, { [this.name]: { ...choices, title: this.rows.title[row] } });
  }

  step(by) {
    const next = this.shown[this.shown.indexOf(this.row) + by];
    if (next !== undefined) address.go(this.addressOf(next));
  }

  /** From a point of another figure, so no filter may hide it. */
  open(row) {
    address.go(this.addressOf(row, {}), { scroll: true });
  }

  /** The figures are always those of a row that passes the filters. */
  async follow() {
    const choices = address.of(this.name);
    if (JSON.stringify(choices) === JSON.stringify(this.choices)) return;
    this.choices = choices;
    this.table?.arrange(choices);
    this.shown = this.table?.shown ?? this.rows.record.map((_, row) => row);
    const named = this.rows.title.indexOf(choices.title);
    const isUnknown = named < 0 && "title" in choices;
    const row = this.shown.includes(named) ? named : isUnknown && this.table ? undefined : this.shown[0];
    if (this.table) this.table.draw(row);
    else this.select.selectedIndex = row;
    const shows = JSON.stringify([row, choices.sample, isUnknown && choices.title]);
    if (shows === this.shows) return;
    Object.assign(this, { row, shows });
    const record = await this.record(this.rows.record[row] ?? null, choices.sample);
    if (shows !== this.shows) return;
    const unknown = isUnknown ? { warning: `This report has no “${choices.title}”.` } : {};
    this.show(record, record ?? (row === undefined ? unknown : { title: this.rows.title[row], warning: this.missing }));
  }

  show(record, { title, story, warning, facts }) {
    for (const [part, text] of Object.entries({ ".name": title, ".story": story, ".warning": warning })) {
      this.panel.querySelector(part)?.replaceChildren(text || new DocumentFragment());
    }
    this.panel.querySelector(".name")?.closest(".heading").toggleAttribute("hidden", !title);
    const known = Object.entries(facts ?? {}).filter(([, value]) => value !== null);
    this.panel.querySelector(".facts").replaceChildren(
      ...known.map(([label, value]) => element("div", {}, element("dt", {}, label), element("dd", {}, value))),
    );
    for (const card of this.cards) card.show(record);
    this.wells?.show(record);
    const slot = this.panel.querySelector(".actions");
    slot.replaceChildren();
    if (title) announce("choose", { kind: this.name, title, ...this.names(), slot });
  }

  /** The options of `isobole.figure` that choose this row. */
  names() {
    const named = (name) => this.rows[name]?.[this.row] ?? undefined;
    const drugs = ["drug1", "drug2", "drug3"].map(named).filter(Boolean);
    if (named("plate")) return { plate: named("plate") };
    return { sample: this.variant ?? named("sample"), drugs: drugs.length ? drugs : undefined };
  }

  /** A record may have `variants`, one for each sample, whose fields join its own. */
  async record(number, sample) {
    if (number === null) return null;
    const pack = await unpack(`${this.name}-${Math.floor(number / index.recordsAPack)}`);
    const record = pack[number % index.recordsAPack];
    const variant = record.variants?.find((one) => one.variant === sample) ?? record.variants?.[0];
    this.variant = variant?.variant;
    return { ...record, ...variant };
  }

  vary(sample) {
    address.go(this.addressOf(this.row, { ...this.choices, sample }));
  }
}

function markPlace() {
  const links = [...document.querySelectorAll("nav a")];
  const here = links.findLast((link) => document.querySelector(link.hash).getBoundingClientRect().top < innerHeight / 3);
  if (!here || here.ariaCurrent) return;
  for (const link of links) link.ariaCurrent = link === here ? "location" : null;
  // On a phone the bar is wider than the screen.
  here.parentNode.scrollLeft = here.offsetLeft + (here.offsetWidth - innerWidth) / 2;
}

for (const figure of document.querySelectorAll("section > .grid > figure")) new Card(figure).show({});
for (const root of document.querySelectorAll("[data-gallery]")) galleries[root.dataset.gallery] = new Gallery(root);
await address.follow(true);
addEventListener("scroll", markPlace, { passive: true });
markPlace();
document.body.dataset.ready = "";
announce("ready", {});
setTimeout(startPlotly, 50);
