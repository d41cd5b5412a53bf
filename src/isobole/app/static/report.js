// Ties the app's bar to the report under it: what is chosen there can be left out.
{
  const bar = document.getElementById("app").shadowRoot;
  const dialog = bar.getElementById("leaving");
  const needsPlate = dialog?.closest("[data-needs-plate]");
  const made = (tag, properties) => Object.assign(document.createElement(tag), properties);

  const address = new URL(location);
  address.searchParams.delete("token");
  history.replaceState(history.state, "", address);

  /** Come back to the same view. */
  bar.addEventListener("submit", ({ target }) => (target.action = location.href));
  bar.addEventListener("change", ({ target }) => target.matches("[data-sends]") && target.form.requestSubmit());

  function where({ kind, plate, well, index }) {
    if (kind !== "well") return plate && { plate };
    return plate && well ? { plate, well } : !needsPlate && index !== undefined && { index };
  }

  document.addEventListener("isobole:choose", ({ detail }) => {
    const rule = where(detail);
    if (!rule || !dialog) return;
    const what = detail.kind === "well" ? "this well" : "this plate";
    const ask = () => {
      const known = Object.entries(rule);
      dialog.querySelector(".where").replaceChildren(...known.map(([name, value]) => made("input", { type: "hidden", name, value })));
      const name = [rule.well && `well ${rule.well}`, rule.plate && `plate ${rule.plate}`].filter(Boolean).join(" of ");
      dialog.querySelector("h2").textContent = `Leave out ${name || what}`;
      dialog.showModal();
    };
    detail.slot.replaceChildren(made("button", { type: "button", textContent: `Leave out ${what}`, onclick: ask }));
  });
}
