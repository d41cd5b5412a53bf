// Figures, drawn when they come into view.

const CONFIG = { displayModeBar: false, scrollZoom: false, showTips: false };
const isTouched = matchMedia("(any-pointer: coarse), (max-width: 760px)");

const plotlyText = () => document.getElementById("plotly").textContent;
let plotly;

/** Plotly is slow to start, so it waits until the findings and tables are on the screen. */
function startPlotly() {
  return (plotly ??= new Promise((onload) => {
    const script = new Blob([plotlyText()], { type: "text/javascript;charset=utf-8" });
    document.body.append(element("script", { src: URL.createObjectURL(script), onload }));
  }));
}

const cards = new Map();
const waiting = new Set();

/** One figure at a time, so that the page answers clicks and keys in between. */
async function drawNext() {
  await startPlotly();
  const [card] = waiting;
  if (!card) return;
  waiting.delete(card);
  if (card.inView && card.stale) card.draw();
  setTimeout(drawNext);
}

const watcher = new IntersectionObserver(
  (entries) => {
    for (const { target, isIntersecting } of entries) {
      cards.get(target).inView = isIntersecting;
      cards.get(target).request();
    }
  },
  { rootMargin: "150px" },
);

const resizer = new ResizeObserver((entries) => {
  for (const card of entries.map(({ target }) => cards.get(target))) {
    card.stale ||= !card.figure.hidden && card.drawnAt !== String(card.size());
    card.request();
  }
});

class Card {
  constructor(figure, gallery) {
    const [plot, turn, variants] = [".plot", ".turn", ".variants"].map((part) => figure.querySelector(part));
    Object.assign(this, { figure, gallery, plot, turn, variants, chart: index.charts[figure.dataset.chart] });
    figure.querySelector(".save").onclick = () => offerToSave(this);
    if (variants) variants.onchange = () => gallery.vary(variants.value);
    if (turn) turn.oninput = () => ((this.stale = true), this.request());
    cards.set(figure, this);
    watcher.observe(figure);
    resizer.observe(figure);
  }

  /** `record` is null where there is nothing to show. */
  show(record) {
    const { needs, title, spec } = this.chart;
    this.figure.hidden = !record || (needs !== null && record[needs] == null);
    Object.assign(this, { record, title: worded(title, record), stale: !this.figure.hidden });
    delete this.figure.dataset.drawn;
    if (this.figure.hidden) return;
    this.figure.querySelector("h3").textContent = this.plot.parentNode.ariaLabel = this.title;
    this.variants?.replaceChildren(
      ...record.variants.map(({ variant }) => element("option", { selected: variant === record.variant }, variant)),
    );
    // `meta` is the least room in which the figure can be read.
    this.least = { width: 0, height: 0, ...fill(spec.layout.meta ?? {}, record) };
    this.least.height = Math.max(this.least.height, this.chart.height);
    for (const [side, size] of Object.entries(this.least)) this.figure.style.setProperty(`--least-${side}`, `${size}px`);
    // The last record's figure must never be seen under the new one's name.
    this.plot.style.opacity = 0;
    this.request();
  }

  request() {
    if (!this.stale || !this.inView) return;
    if (!waiting.size) setTimeout(drawNext);
    waiting.add(this);
  }

  size() {
    return [this.plot.clientWidth, this.plot.clientHeight];
  }

  spec(width, height) {
    const filled = fill(this.chart.spec, this.record);
    const spec = this.turn ? flatSurface(filled, +this.turn.value) : filled;
    Object.assign(spec.layout, { width, height });
    return spec;
  }

  draw() {
    this.stale = false;
    this.drawnAt = String(this.size());
    const { data, layout } = this.spec(...this.size());
    // A swipe must scroll the page, where a drag would zoom.
    if (isTouched.matches) layout.dragmode = false;
    const first = !this.plot.data;
    Plotly.react(this.plot, data, layout, CONFIG);
    if (first) this.listen();
    const scroller = this.plot.parentNode;
    scroller.tabIndex = scroller.scrollWidth > scroller.clientWidth ? 0 : -1;
    this.figure.classList.toggle("scrolls", scroller.tabIndex === 0);
    this.plot.style.opacity = 1;
    this.figure.dataset.drawn = "";
  }

  /** Plotly forgets the point, and so the click, if the button goes down just after the mouse moved. */
  listen() {
    let hovered, pressed;
    const release = (point) => {
      pressed = undefined;
      if (point) this.clicked(point);
    };
    this.plot.on("plotly_hover", ({ points }) => ([hovered] = points));
    this.plot.on("plotly_unhover", () => (hovered = undefined));
    this.plot.on("plotly_click", ({ points: [point] }) => release(point));
    const press = (down) => {
      pressed = down.button === 0 && hovered;
      const isStill = (up) => Math.hypot(up.clientX - down.clientX, up.clientY - down.clientY) < 5;
      const lift = (up) => setTimeout(() => release(isStill(up) && pressed));
      document.addEventListener("mouseup", lift, { once: true, capture: true });
    };
    this.plot.addEventListener("mousedown", press, true);
  }

  /** A trace's `meta` may say which columns of the wells its `x` and `y` are. */
  clicked(point) {
    const { customdata, data: { meta } } = point;
    if (this.chart.opens && customdata != null) galleries[this.chart.opens].open(customdata);
    else if (meta && this.record.wells) this.gallery.wells.narrow({ [meta.x]: point.x, [meta.y]: point.y });
  }
}
