// The numbers of a figure as CSV. A test holds this to `reporting/paper/numbers.py`.

const BOX = ["lowerfence", "q1", "median", "q3", "upperfence"];

function* pointsOf(trace) {
  const { x, y, z, text, type, surfacecolor } = trace;
  if (type === "box") for (const label of BOX) yield { x: x[0], y: trace[label][0], label };
  else if (z) {
    for (const [row, values] of z.entries()) {
      for (const [column, value] of values.entries()) {
        if (value !== null) yield { x: x[column], y: y[row], z: value, colour: surfacecolor?.[row][column] };
      }
    }
  } else {
    const [bars, along] = trace.error_x ? [trace.error_x, x] : [trace.error_y, y];
    const end = (n, sign, sizes) => (sizes?.[n] == null ? null : +(along[n] + sign * sizes[n]).toPrecision(10));
    for (const n of (x ?? []).keys()) {
      if (x[n] === null || y?.[n] == null) continue;
      yield { x: x[n], y: y[n], lower: end(n, -1, bars?.arrayminus ?? bars?.array), upper: end(n, 1, bars?.array), label: text?.[n] };
    }
  }
}

function numbersOf({ data, layout }) {
  const { xaxis, yaxis, zaxis } = layout.scene ?? layout;
  const [title, shade] = [(axis) => plain(axis?.title?.text), plain(data[0].colorbar?.title.text)];
  const headers = {
    series: "series", x: title(xaxis) || "x", y: title(yaxis) || "y", z: title(zaxis) || shade || "z",
    colour: shade, lower: "lower", upper: "upper", label: "label",
  };
  if (headers.y === headers.x) headers.y += " again";
  const named = ({ tickvals, ticktext }, value) => (ticktext?.[tickvals.indexOf(value)] ?? value);
  const rows = data.flatMap((trace) =>
    [...pointsOf(trace)].map((point) => ({ ...point, series: trace.name || null, y: named(yaxis, point.y) })),
  );
  const used = Object.keys(headers).filter((key) => rows.some((row) => row[key] != null));
  const cell = (value) =>
    typeof value === "string" ? `"${value.replace(/^'*[=+\-@\t\r]/, "'$&").replaceAll('"', '""')}"` : (value ?? "");
  const lines = [used.map((key) => headers[key]), ...rows.map((row) => used.map((key) => plain(row[key])))];
  return `\ufeff${lines.map((line) => line.map(cell).join(",")).join("\n")}\n`;
}
