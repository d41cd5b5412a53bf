// The wells behind the chosen record, which a click in a figure narrows down.

class Wells {
  constructor(root, columns) {
    Object.assign(this, { root, columns, all: root.querySelector(".all") });
    root.ontoggle = () => this.draw();
    this.all.onclick = () => this.narrow(null);
  }

  show(record) {
    Object.assign(this, { record, table: null, choices: {}, place: null, chosen: undefined });
    this.root.hidden = !record?.wells;
    if (this.root.hidden) return;
    const count = record.wells.viability.length;
    this.root.querySelector("summary").textContent = count === 1 ? "Its one well" : `Its ${counted(count)} wells`;
    this.draw();
  }

  /** `place` holds the values that a well must have. */
  narrow(place) {
    Object.assign(this, { place, choices: {}, chosen: undefined });
    this.root.open = true;
    this.draw();
    if (place && this.table.shown.length === 1) this.choose(this.table.shown[0]);
    this.root.scrollIntoView({ block: "nearest" });
  }

  choose(row) {
    this.chosen = row;
    this.draw();
    const well = Object.fromEntries(Object.entries(this.record.wells).map(([name, values]) => [name, values[row]]));
    const { sample, drug1, drug2, plate } = this.record;
    const slot = this.root.querySelector(".actions");
    announce("choose", { kind: "well", sample, drug1, drug2, plate, ...well, slot });
  }

  draw() {
    if (!this.root.open || this.root.hidden) return;
    const values = this.record.wells;
    const change = (more) => {
      Object.assign(this.choices, more);
      this.draw();
    };
    const columns = this.columns
      .filter(({ name }) => values[name]?.some((value) => value !== null))
      .map((column) => ({ ...column, label: worded(column.label, this.record) }));
    const names = ["plate", "well"].filter((name) => name in values);
    const opener = (row) => element("button", { type: "button", onclick: () => this.choose(row) });
    this.table ??= new Table(this.root, { columns, values, facets: [], names }, change, opener);
    const wanted = Object.entries(this.place ?? {});
    this.table.arrange(this.choices, (row) => wanted.every(([name, value]) => values[name][row] === +value));
    if (this.place) this.table.conditions.push("lie at the point that was clicked");
    this.table.draw(this.chosen);
    this.all.hidden = !this.place;
    if (this.chosen === undefined) this.root.querySelector(".actions").replaceChildren();
  }
}
