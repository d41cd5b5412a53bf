// A table that is searched, filtered and sorted in memory, and shown a page at a time.

const ROWS_A_PAGE = 10;
const collator = new Intl.Collator("en", { numeric: true });
const isNumeric = ({ kind }) => ["number", "percent", "interval"].includes(kind);
const cellClass = ({ kind }) => ({ percent: "number", tag: "" })[kind] ?? kind;

function formatted(value, digits) {
  const text = Math.abs(value).toFixed(digits);
  return value < 0 && +text ? `−${text}` : text;
}

class Table {
  /** `choose` is called with the number of a clicked row. */
  constructor(root, { columns, values, facet }, choose) {
    Object.assign(this, { root, columns, values, facet, choose });
    this.sorted = values.record.map((_, row) => row);
    this.search = root.querySelector("input");
    this.search.oninput = () => this.filter();
    for (const button of root.querySelectorAll("[data-page]")) {
      button.onclick = () => this.turnTo(this.page + +button.dataset.page);
    }
    root.querySelector("thead").append(element("tr", {}, ...columns.map((column) => this.heading(column))));
    if (facet) this.addFacets();
    this.filter();
  }

  heading(column) {
    const button = element("button", { type: "button", title: column.help }, column.label);
    const cell = element("th", { className: cellClass(column) === "number" ? "number" : "", scope: "col" }, button);
    button.onclick = () => this.sort(column, cell);
    return cell;
  }

  addFacets() {
    const counts = new Map();
    for (const value of this.values[this.facet]) {
      if (value !== null) counts.set(value, (counts.get(value) ?? 0) + 1);
    }
    if (counts.size < 2) return;
    this.facets = [...counts].map(([value, count]) => {
      const button = element("button", { type: "button", value }, `${value} ${count.toLocaleString("en")}`);
      button.onclick = () => {
        this.only = this.only === value ? undefined : value;
        this.filter();
      };
      return button;
    });
    this.root.querySelector(".facets").append(...this.facets);
  }

  sort(column, cell) {
    const last = cell.getAttribute("aria-sort");
    const descending = last ? last === "ascending" : isNumeric(column);
    for (const other of cell.parentNode.children) other.removeAttribute("aria-sort");
    cell.setAttribute("aria-sort", descending ? "descending" : "ascending");
    const values = this.values[column.name];
    const compare = isNumeric(column) ? (a, b) => a - b : collator.compare;
    this.sorted.sort((a, b) => {
      const blanks = (values[a] === null) - (values[b] === null);
      return blanks || (descending ? -1 : 1) * compare(values[a], values[b]) || a - b;
    });
    this.filter();
  }

  filter() {
    const terms = this.search.value.toLowerCase().split(/\s+/).filter(Boolean);
    const texts = this.columns.filter((column) => !isNumeric(column)).map(({ name }) => this.values[name]);
    const matches = (row) => {
      const text = texts.map((values) => values[row]).join(" ").toLowerCase();
      return terms.every((term) => text.includes(term));
    };
    this.shown = this.sorted.filter(
      (row) => (this.only === undefined || this.values[this.facet][row] === this.only) && (!terms.length || matches(row)),
    );
    for (const button of this.facets ?? []) button.setAttribute("aria-pressed", button.value === this.only);
    this.turnTo(0);
  }

  /** Mark a row as the chosen one, and bring it onto the page. */
  reveal(row) {
    this.chosen = row;
    if (!this.shown.includes(row)) {
      [this.search.value, this.only] = ["", undefined];
      this.filter();
    }
    this.turnTo(Math.floor(this.shown.indexOf(row) / ROWS_A_PAGE));
  }

  turnTo(page) {
    const count = this.shown.length;
    this.page = Math.max(0, Math.min(page, Math.ceil(count / ROWS_A_PAGE) - 1));
    const start = this.page * ROWS_A_PAGE;
    const rows = this.shown.slice(start, start + ROWS_A_PAGE);
    const [first, last, all] = [start + 1, start + rows.length, count].map((n) => n.toLocaleString("en"));
    this.root.querySelector(".count").textContent = count ? `${first}–${last} of ${all}` : "Nothing matches";
    const ends = this.columns.flatMap(({ ends }) => ends.flatMap((end) => rows.map((row) => this.values[end][row])));
    this.reach = [Math.min(0, ...ends), Math.max(0, ...ends)];
    this.root.querySelector("tbody").replaceChildren(...rows.map((row) => this.line(row)));
  }

  line(row) {
    const line = element("tr", { tabIndex: 0 }, ...this.columns.map((column) => this.cell(column, row)));
    line.setAttribute("aria-current", row === this.chosen);
    line.onclick = () => this.choose(row);
    line.onkeydown = ({ key }) => key === "Enter" && this.choose(row);
    return line;
  }

  cell(column, row) {
    const value = this.values[column.name][row];
    const cell = element("td", { className: cellClass(column) });
    if (value === null) return cell;
    if (column.kind === "interval") cell.append(...this.interval(column, row));
    else if (isNumeric(column)) cell.append(formatted(value, column.digits));
    else if (column.kind === "tag") cell.appendChild(element("span", { className: "tag" }, value)).dataset.value = value;
    else Object.assign(cell, { textContent: value, title: value });
    return cell;
  }

  interval({ name, ends, digits }, row) {
    const [middle, lower, upper] = [name, ...ends].map((field) => this.values[field][row]);
    const bar = element("span", { className: "range" });
    for (const [place, value] of Object.entries({ zero: 0, middle, lower, upper })) {
      bar.style.setProperty(`--${place}`, `${(100 * (value - this.reach[0])) / (this.reach[1] - this.reach[0])}%`);
    }
    const text = `${formatted(lower, digits)} to ${formatted(upper, digits)}`;
    return [element("b", {}, formatted(middle, digits)), element("small", {}, text), bar];
  }
}
