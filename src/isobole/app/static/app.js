// Conveniences over plain forms: dropping, pasting, dragging across wells, and progress.

const all = (selector, root = document) => [...root.querySelectorAll(selector)];

// The cookie holds the token from here on, so it need not stay in the address or the history.
// This also keeps a reload from sending again a form that was refused.
const address = new URL(location);
address.searchParams.delete("token");
history.replaceState(null, "", address);

function send(form) {
  form.requestSubmit(form.querySelector("[data-default]"));
}

function complain(form, text) {
  form.querySelector(".message.error")?.remove();
  const message = Object.assign(document.createElement("div"), { className: "message error", role: "alert" });
  message.append(Object.assign(document.createElement("p"), { textContent: text }));
  form.prepend(message);
}

addEventListener("submit", (event) => {
  const sizes = [...new FormData(event.target).values()].map((value) => value.size ?? value.length);
  if (sizes.reduce((sum, size) => sum + size, 0) > +document.body.dataset.mostBytes) {
    event.preventDefault();
    complain(event.target, document.body.dataset.tooLarge);
    for (const input of all("[type=file]", event.target)) input.value = "";
  } else document.body.classList.add("busy");
});
addEventListener("pageshow", () => document.body.classList.remove("busy"));
addEventListener("change", ({ target }) => target.matches("[data-sends]") && target.value && send(target.form));

// A message names a setting by a link to it, which may be folded away.
function reveal(hash) {
  const field = document.getElementById(decodeURIComponent(hash.slice(1)));
  if (!field?.matches(".field")) return null;
  for (let fold = field.closest("details"); fold; fold = fold.parentElement.closest("details")) fold.open = true;
  field.classList.add("named");
  return field;
}
for (const link of all("a.option")) {
  if (!document.getElementById(link.hash.slice(1))) link.removeAttribute("href");
  else if (link.closest(".error")) reveal(link.hash);
  link.onclick = () => reveal(link.hash);
}
reveal(location.hash)?.scrollIntoView();

for (const dispenser of all("[name='settings.dispenser.kind']")) {
  dispenser.onchange = () => {
    for (const field of all("[data-dispensers]")) field.hidden = !field.dataset.dispensers.split(" ").includes(dispenser.value);
  };
  dispenser.onchange();
}

const taker = document.querySelector("[data-takes-data]");
addEventListener("dragover", (event) => {
  event.preventDefault();
  document.body.classList.add("dragging");
});
addEventListener("dragleave", () => document.body.classList.remove("dragging"));
addEventListener("drop", (event) => {
  document.body.classList.remove("dragging");
  if (!event.dataTransfer.files.length || event.target.matches?.("[type=file]")) return;
  event.preventDefault();
  if (!taker) return;
  taker.elements.files.files = event.dataTransfer.files;
  send(taker);
});
addEventListener("paste", (event) => {
  const text = event.clipboardData.getData("text/plain");
  if (event.target.closest?.("[data-grid]")) return spread(event, text);
  if (!taker?.elements.cells || event.target.matches?.("input, textarea")) return;
  // A spreadsheet also puts a picture of the cells on the clipboard.
  if (text.includes("\n")) taker.elements.cells.value = text;
  else if (event.clipboardData.files.length) taker.elements.files.files = event.clipboardData.files;
  else return complain(taker, "That is only one line. Copy the whole block of cells, with its doses.");
  send(taker);
});

const cellsOf = (row) => all("input:not([type=hidden])", row);

function rowAfter(row) {
  if (!row.nextElementSibling && row.closest("[data-grid]").dataset.grid !== "fixed") {
    row.after(row.cloneNode(true));
    for (const input of cellsOf(row.nextElementSibling)) input.value = input.placeholder = "";
  }
  return row.nextElementSibling;
}

/** Cells from a spreadsheet fill the grid from the one that has the cursor. */
function spread(event, text) {
  let row = event.target.closest("tr");
  if (!row || !/[\t\n]/.test(text)) return;
  event.preventDefault();
  const left = cellsOf(row).indexOf(event.target);
  const lines = text.replace(/[\r\n]+$/, "").split(/\r?\n/).map((line) => line.split("\t"));
  const headers = cellsOf(row).map((input) => input.ariaLabel.toLowerCase());
  const named = lines[0].map((cell) => headers.indexOf(cell.trim().toLowerCase().replaceAll("_", " ")));
  const hasHeaders = named[0] >= 0;
  const places = hasHeaders ? named : lines[0].map((_, n) => (left + n < headers.length ? left + n : -1));
  const fits = row.closest("[data-grid]").dataset.grid !== "fixed" || lines.length <= all("tr", row.parentElement).length - row.sectionRowIndex;
  if (places.includes(-1) || !fits) {
    return complain(row.closest(".card, form"), `Those cells do not fit the columns here (${headers.join(", ")}). Paste fewer, or give the sheet as a file.`);
  }
  if (places.some((place) => cellsOf(row)[place].closest(".further"))) row.closest("[data-grid]").querySelector(".widen").checked = true;
  for (const line of lines.slice(+hasHeaders)) {
    places.forEach((place, n) => (cellsOf(row)[place].value = line[n] ?? ""));
    row = rowAfter(row);
  }
}
addEventListener("input", ({ target }) => target.closest("[data-grid] tbody tr") && rowAfter(target.closest("tr")));
addEventListener("keydown", (event) => {
  const row = event.key === "Enter" && event.target.closest("[data-grid] tbody tr");
  if (row) {
    event.preventDefault();
    cellsOf(rowAfter(row) ?? row)[cellsOf(row).indexOf(event.target)].focus();
  } else if (event.key === "Enter" && event.target.matches("input") && event.target.form?.querySelector("[data-default]")) {
    event.preventDefault();
    send(event.target.form);
  }
});

for (const plate of all(".plate.selectable")) {
  const typed = document.querySelector("[name=wells]");
  const wells = all("[data-well]", plate);
  const at = (well) => [well.parentElement.rowIndex, well.cellIndex];
  const show = () => {
    const names = typed.value.toUpperCase().split(/[:-]/).map((name) => name.trim().replace(/(?<=\D)(\d)$/, "0$1"));
    const corners = wells.filter((well) => names.includes(well.dataset.well)).map(at);
    const spans = (place, n) => corners.some((corner) => corner[n] <= place) && corners.some((corner) => corner[n] >= place);
    for (const well of wells) well.classList.toggle("chosen", at(well).every(spans));
  };
  let first = null;
  const reach = (event) => {
    const well = document.elementFromPoint(event.clientX, event.clientY)?.closest("[data-well]");
    if (event.type === "pointerdown" && !(event.shiftKey && typed.value)) first = well?.dataset.well;
    else if (event.type === "pointerdown") first = typed.value.split(":")[0];
    if (!first || !well) return;
    typed.value = `${first}:${well.dataset.well}`;
    show();
  };
  plate.onpointerdown = plate.onpointermove = reach;
  addEventListener("pointerup", () => (first = null));
  typed.oninput = show;
  show();
}

async function follow(card) {
  const [bar, step] = [card.querySelector("progress"), card.querySelector(".step")];
  for (;;) {
    const answer = await fetch(card.dataset.job).catch(() => null);
    // After a restart there is a new token, which this tab shares once any other has been given it.
    if (!answer || answer.status === 403) {
      step.textContent = answer
        ? "The app has started again. Open the address that it printed, and this page goes on."
        : "The app has stopped. Start it again, and this work resumes.";
      await new Promise((done) => setTimeout(done, 2000));
      continue;
    }
    const job = answer.ok ? await answer.json() : {};
    if (document.body.matches(".busy")) return; // A reload would overtake the form that was sent.
    if (!["waiting", "running"].includes(job.state)) return location.reload();
    if (job.done && job.done < job.total) {
      Object.assign(bar, { max: job.total, value: job.done });
      step.textContent = `${job.step}: ${job.done.toLocaleString("en")} of ${job.total.toLocaleString("en")}`;
    } else if (job.state === "running") {
      bar.removeAttribute("value");
      step.textContent = job.done ? "Putting it together" : job.step || "Getting ready";
    }
  }
}
all("[data-job]").forEach(follow);
