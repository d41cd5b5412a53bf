// The page's data, and small helpers. The scripts are joined into one module, in order.

const unpacked = new Map();

/** A pack is JSON, compressed and in Base64. */
function unpack(name) {
  if (!unpacked.has(name)) {
    const text = atob(document.getElementById(`pack-${name}`).textContent);
    const bytes = new Uint8Array(text.length).map((_, i) => text.charCodeAt(i));
    const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
    unpacked.set(name, new Response(stream).json());
  }
  return unpacked.get(name);
}

/** A copy of a chart's specification, with a record's fields in place of its references. */
function fill(spec, record) {
  if (Array.isArray(spec)) {
    return spec.flatMap((item) =>
      item?.$each
        ? (record[item.$each] ?? []).map((inner) => fill(item.of, { ...record, ...inner }))
        : [fill(item, record)],
    );
  }
  if (spec === null || typeof spec !== "object") return spec;
  if (spec.$field) return structuredClone(record[spec.$field]);
  return Object.fromEntries(Object.entries(spec).map(([key, value]) => [key, fill(value, record)]));
}

/** Strings among `children` become text, never markup. */
function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** A text with a record's fields in place of their names in braces. */
const worded = (text, record) => text.replace(/{(\w+)}/g, (_, field) => record?.[field] ?? "");

const counted = (number) => number.toLocaleString("en");

/** Tell a page that holds this one. False if it takes the matter over. See docs/report.md. */
function announce(name, detail) {
  return document.dispatchEvent(new CustomEvent(`isobole:${name}`, { detail, cancelable: true }));
}

const SIGNS = { "&lt;": "<", "&gt;": ">", "&#37;": "%", "&#36;": "$", "&amp;": "&", "<br>": "" };

/** Plotly reads markup, so users' text is `literal` in a figure, and `plain` again outside it. */
const literal = (text) => text.replace(/[&<>%$]/g, (sign) => `&#${sign.charCodeAt(0)};`);
const plain = (text) => (typeof text === "string" ? text.replace(/&[#\w]+;|<br>/g, (sign) => SIGNS[sign] ?? sign) : text);
