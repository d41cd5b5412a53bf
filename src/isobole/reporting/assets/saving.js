// Saving a figure at the width of a journal's column, with text that stays text.

const SVG = "http://www.w3.org/2000/svg";
const PIXELS_A_MM = 96 / 25.4;
const TITLE = { size: 11, line: 14 };
const dialog = document.getElementById("saving");

function shape(tag, attributes, ...children) {
  const made = document.createElementNS(SVG, tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

function linesOf(text, font, width) {
  const ruler = Object.assign(element("canvas").getContext("2d"), { font });
  const lines = [""];
  for (const word of text.match(/\S{1,30}\s*/gu)) {
    if (ruler.measureText(lines.at(-1) + word.trim()).width > width) lines.push("");
    lines[lines.length - 1] += word;
  }
  return lines;
}

/** The figure as it is zoomed or turned. One that would be illegible in the column is made wider. */
async function drawing(card, size) {
  await startPlotly();
  const { columns, mostShrinking, font, aspect } = index.paper;
  const width = Math.max(columns[size] * PIXELS_A_MM, card.least.width);
  const millimetres = Math.max(columns[size], width / mostShrinking / PIXELS_A_MM);
  const spec = card.spec(width, Math.max(card.least.height, aspect * width));
  spec.layout.font = { family: font };
  for (const name of ["xaxis", "yaxis"]) {
    const seen = card.stale ? null : card.plot.layout?.[name];
    if (seen?.autorange === false) Object.assign(spec.layout[name], { range: seen.range, autorange: false });
  }
  const plot = document.body.appendChild(element("div", { className: "offstage" }));
  await Plotly.newPlot(plot, spec.data, spec.layout, { staticPlot: true });
  withVectorCells(plot);
  const body = new DOMParser().parseFromString(Plotly.Snapshot.toSVG(plot), "image/svg+xml").documentElement;
  Plotly.purge(plot);
  plot.remove();

  const titles = [card.record.title, card.title + card.chart.qualifier, index.simulated && "Simulated data"];
  const lines = titles.filter(Boolean).flatMap((text) => linesOf(text, `${TITLE.size}px ${font}`, width - 20));
  const top = TITLE.line * lines.length + 6;
  const height = top + spec.layout.height;
  const sides = { width: `${millimetres.toFixed(1)}mm`, height: `${((millimetres * height) / width).toFixed(1)}mm` };
  const type = { x: 10, "font-size": TITLE.size, "font-family": font };
  return shape(
    "svg",
    { ...sides, viewBox: `0 0 ${width} ${height}` },
    shape("rect", { width, height, fill: "white" }),
    ...lines.map((line, n) => shape("text", { ...type, y: TITLE.line * (n + 1) }, line)),
    shape("g", { transform: `translate(0 ${top})` }, ...body.childNodes),
  );
}

const asFile = (svg) => new Blob([new XMLSerializer().serializeToString(svg)], { type: "image/svg+xml" });

async function asPicture(svg) {
  const [width, height] = [svg.width, svg.height].map((side) => Math.round((side.baseVal.value * index.paper.dpi) / 96));
  const image = element("img", { src: URL.createObjectURL(asFile(svg)) });
  await image.decode();
  const canvas = element("canvas", { width, height });
  canvas.getContext("2d").drawImage(image, 0, 0, width, height);
  return new Promise((done) => canvas.toBlob(done));
}

/** A browser makes a PDF only by printing, so the figure becomes the one page to print. */
function printAlone(svg) {
  const size = `@page { size: ${svg.getAttribute("width")} ${svg.getAttribute("height")}; margin: 0; }`;
  document.getElementById("sheet").replaceChildren(svg, element("style", {}, size));
  dialog.close();
  print();
}

async function save(card, format, size) {
  const view = card.figure.dataset.chart;
  if (!announce("save", { view, format, size, ...card.gallery?.names() })) return;
  if (format === "pdf") return printAlone(await drawing(card, size));
  const file =
    format === "csv"
      ? new Blob([numbersOf(fill(card.chart.spec, card.record))], { type: "text/csv" })
      : await (format === "png" ? asPicture : asFile)(await drawing(card, size));
  const stem = [card.record.title, card.variants?.value, view].join(" ").match(/[\p{L}\p{N}]+/gu).join("-");
  element("a", { href: URL.createObjectURL(file), download: `${stem.slice(-100)}.${format}` }).click();
}

function offerToSave(card) {
  const form = dialog.querySelector("form");
  const preview = async () => {
    const svg = await drawing(card, form.elements.size.value);
    dialog.querySelector("img").src = URL.createObjectURL(asFile(svg));
    dialog.querySelector("output").value = ["width", "height"].map((side) => Math.round(parseFloat(svg.getAttribute(side)))).join(" × ") + " mm";
  };
  form.elements.size.value = card.least.width > 1.2 * index.paper.columns.single * PIXELS_A_MM ? "double" : "single";
  form.onchange = preview;
  for (const button of form.querySelectorAll("[data-format]")) {
    button.onclick = () => save(card, button.dataset.format, form.elements.size.value);
  }
  dialog.querySelector("img").removeAttribute("src");
  dialog.showModal();
  preview();
}
