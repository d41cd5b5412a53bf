// A table that is searched, filtered and sorted in memory, and shown a page at a time.

const ROWS_A_PAGE = [10, 50, 500];
const collator = new Intl.Collator("en", { numeric: true });
const isNumeric = ({ kind }) => ["number", "percent", "interval", "dose"].includes(kind);
const cellClass = ({ kind }) => ({ percent: "number", dose: "number", tag: "" })[kind] ?? kind;

function formatted(value, digits) {
  const text = Math.abs(value).toFixed(digits);
  return value < 0 && +text ? `−${text}` : text;
}

class Table {
  /**
   * `change` is given new choices: `find`, `sort`, `rows`, `page`, or the value of a facet.
   * `opener` makes the link or button, in a row's first cell, that chooses the row.
   */
  constructor(root, { columns, values, facets, names }, change, opener) {
    Object.assign(this, { root, columns, values, names, opener });
    this.all = values[columns[0].name].map((_, row) => row);
    this.input = root.querySelector("input");
    this.input.oninput = () => change({ find: this.input.value, page: "" }, { replace: true });
    for (const button of root.querySelectorAll("[data-page]")) {
      button.onclick = () => change({ page: String(this.within(this.page + +button.dataset.page) + 1) });
    }
    this.size = root.querySelector(".size");
    this.size.replaceChildren(...ROWS_A_PAGE.map((value) => element("option", { value }, `${value} rows`)));
    this.size.onchange = () => change({ rows: this.size.value, page: "" });
    this.headings = columns.map((column) => this.heading(column, change));
    root.querySelector("thead").replaceChildren(element("tr", {}, ...this.headings));
    this.facets = columns.filter(({ name }) => facets.includes(name));
    root.querySelector(".facets").replaceChildren(...this.facets.flatMap((column) => this.filters(column, change)));
  }

  heading(column, change) {
    const button = element("button", { type: "button", title: column.help }, column.label);
    const [first, second] = isNumeric(column) ? [`-${column.name}`, column.name] : [column.name, `-${column.name}`];
    button.onclick = () => change({ sort: this.choices.sort === first ? second : first, page: "1" });
    return element("th", { className: cellClass(column) === "number" ? "number" : "", scope: "col" }, button);
  }

  filters({ name, label }, change) {
    const counts = new Map();
    for (const value of this.values[name]) counts.set(value, (counts.get(value) ?? 0) + 1);
    if (counts.size < 2) return [];
    counts.delete(null);
    const buttons = [...counts].map(([value, count]) => {
      const button = element("button", { type: "button", name, value }, `${value} ${counted(count)}`);
      button.onclick = () => change({ [name]: this.choices[name] === value ? "" : value, page: "" });
      return button;
    });
    return element("span", { role: "group", ariaLabel: label }, element("span", {}, label), ...buttons);
  }

  /** Work out `shown`, the rows that pass. `only` may test them too. */
  arrange(choices, only = () => true) {
    this.choices = choices;
    const { find = "", sort = "" } = choices;
    if (this.input.value !== find) this.input.value = find;
    const matches = find.trim() ? this.searched().matcher(find) : () => true;
    const facets = this.facets.filter(({ name }) => choices[name]);
    const passes = (row) => only(row) && facets.every(({ name }) => this.values[name][row] === choices[name]);
    this.shown = this.all.filter((row) => passes(row) && matches(row));
    for (const button of this.root.querySelectorAll(".facets button")) button.ariaPressed = choices[button.name] === button.value;

    const column = this.columns.find(({ name }) => name === sort.replace(/^-/, ""));
    const [sign, way] = sort.startsWith("-") ? [-1, "descending"] : [1, "ascending"];
    this.headings.forEach((cell, n) => (cell.ariaSort = this.columns[n] === column ? way : null));
    if (column) {
      const [values, compare] = [this.values[column.name], isNumeric(column) ? (a, b) => a - b : collator.compare];
      this.shown.sort((a, b) => (values[a] === null) - (values[b] === null) || sign * compare(values[a], values[b]) || a - b);
    }
    this.conditions = [
      ...(find.trim() ? [`match “${find.trim()}”`] : []),
      ...facets.map(({ name, label }) => `have ${label.toLowerCase()} “${choices[name]}”`),
    ];
    this.order = column ? ` They are in ${way} order of “${column.label}”.` : "";
    this.size.value = this.rowsAPage = ROWS_A_PAGE.find((size) => size === +choices.rows) ?? ROWS_A_PAGE[0];
  }

  searched() {
    const labels = this.columns.filter((column) => !isNumeric(column)).map(({ name }) => this.values[name]);
    return (this.search ??= new Search(this.names.map((name) => this.values[name]), labels));
  }

  within(page) {
    return Math.max(0, Math.min(page, Math.ceil(this.shown.length / this.rowsAPage) - 1));
  }

  /** The page that was asked for, or else that of the `chosen` row. */
  draw(chosen) {
    const count = this.shown.length;
    this.page = this.within(+this.choices.page ? this.choices.page - 1 : Math.floor(this.shown.indexOf(chosen) / this.rowsAPage));
    const start = this.page * this.rowsAPage;
    const rows = this.shown.slice(start, start + this.rowsAPage);
    const range = `${counted(start + 1)}–${counted(start + rows.length)} of ${counted(count)}`;
    this.root.querySelector(".count").textContent = count ? range : "Nothing matches";
    const passing = this.conditions.length ? ` that ${this.conditions.join(" and ")}` : "";
    const others = this.all.length - rows.length;
    this.root.querySelector(".printed").textContent =
      (count ? `Rows ${range}${passing}.` : `There are no rows${passing}.`) +
      this.order +
      (others ? ` The other ${counted(others)} of ${counted(this.all.length)} are not printed.` : "");
    this.size.hidden = this.all.length <= ROWS_A_PAGE[0];
    const ends = this.columns.flatMap(({ ends }) => ends.flatMap((end) => rows.map((row) => this.values[end][row])));
    this.reach = [Math.min(0, ...ends), Math.max(0, ...ends)];
    const body = this.root.querySelector("tbody");
    const hadFocus = body.contains(document.activeElement);
    body.replaceChildren(...rows.map((row) => this.line(row, row === chosen)));
    if (hadFocus) body.querySelector("[aria-current=true] :is(a, button)")?.focus({ preventScroll: true });
  }

  line(row, ariaCurrent) {
    const line = element("tr", { ariaCurrent }, ...this.columns.map((column) => this.cell(column, row)));
    const opener = this.opener(row);
    opener.append(...(line.firstChild.textContent ? line.firstChild.childNodes : ["–"]));
    line.firstChild.append(opener);
    line.onclick = ({ target }) => opener.contains(target) || opener.click();
    return line;
  }

  cell(column, row) {
    const value = this.values[column.name][row];
    const cell = element("td", { className: cellClass(column) });
    if (value === null) return cell;
    if (column.kind !== "long" && column !== this.columns[0] || isNumeric(column)) cell.dataset.header = column.label;
    if (column.kind === "interval") cell.append(...this.interval(column, row));
    else if (column.kind === "tag") cell.appendChild(element("span", { className: "tag" }, value)).dataset.value = value;
    else if (isNumeric(column) && column.kind !== "dose") cell.append(formatted(value, column.digits));
    else cell.append(element("span", {}, value));
    return cell;
  }

  interval({ name, ends, digits }, row) {
    const [middle, lower, upper] = [name, ...ends].map((field) => this.values[field][row]);
    const number = element("b", {}, formatted(middle, digits));
    if (lower === null || upper === null) return [number];
    const bar = element("span", { className: "range" });
    for (const [place, value] of Object.entries({ zero: 0, middle, lower, upper })) {
      bar.style.setProperty(`--${place}`, `${(100 * (value - this.reach[0])) / (this.reach[1] - this.reach[0])}%`);
    }
    return [number, element("small", {}, ` ${formatted(lower, digits)} to ${formatted(upper, digits)}`), bar];
  }
}
