// Printing: every figure is drawn again at the paper's width, and what is folded is opened.

let unfolded = [];

addEventListener("beforeprint", () => {
  if (document.querySelector("#sheet > svg")) return;
  if (!window.Plotly) document.body.append(element("script", {}, plotlyText()));
  document.documentElement.classList.add("paper");
  unfolded = [...document.querySelectorAll("details:not([open], .wells)")];
  for (const part of unfolded) part.open = true;
  const shown = [...cards.values()].filter((card) => !card.figure.hidden);
  for (const { plot, least } of shown) {
    // One that is too wide or tall is drawn at its own size, and then shrunk.
    const room = plot.parentNode.clientWidth;
    const shrink = Math.min(1, room / least.width, 820 / least.height);
    Object.assign(plot.style, { width: `${room / shrink}px`, height: `${least.height}px` });
    plot.dataset.shrink = shrink;
    plot.parentNode.style.height = `${least.height * shrink}px`;
  }
  for (const card of shown) {
    card.draw();
    withVectorCells(card.plot);
  }
  for (const { plot } of shown) plot.style.transform = `scale(${plot.dataset.shrink})`;
});

addEventListener("afterprint", () => {
  document.getElementById("sheet").replaceChildren();
  if (!document.documentElement.classList.contains("paper")) return;
  document.documentElement.classList.remove("paper");
  for (const part of unfolded) part.open = false;
  for (const card of cards.values()) {
    Plotly.purge(card.plot);
    card.plot.replaceChildren();
    card.plot.style.cssText = card.plot.parentNode.style.cssText = "";
    card.show(card.record);
  }
});
