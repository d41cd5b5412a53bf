// Plotly draws surfaces and heat maps as pixels. These functions redraw them as shapes.

function colourAt(scale, value, low, high) {
  const share = Math.min(Math.max((value - low) / (high - low), 0), 1);
  const above = Math.max(1, scale.findIndex(([stop]) => stop >= share));
  const [[from, first], [to, second]] = scale.slice(above - 1);
  const mixed = (start) => {
    const [a, b] = [first, second].map((hex) => parseInt(hex.slice(start, start + 2), 16));
    return Math.round(a + ((share - from) / (to - from)) * (b - a));
  };
  return `rgb(${[1, 3, 5].map(mixed)})`;
}

/** Put a rectangle for each cell in place of the picture of a drawn figure's heat map. */
function withVectorCells(plot) {
  const picture = plot.querySelector(".hm image");
  if (!picture) return;
  const { x, y, z, colorscale, zmin, zmax } = plot.data[0];
  const edges = (axis, places) =>
    places.map((place, n) => [-0.5, 0.5].map((side) => axis.l2p(side + (axis.type === "category" ? n : place))).sort((a, b) => a - b));
  const [columns, rows] = [edges(plot._fullLayout.xaxis, x), edges(plot._fullLayout.yaxis, y)];
  const cells = document.createDocumentFragment();
  for (const [row, [top, bottom]] of rows.entries()) {
    for (const [column, [left, right]] of columns.entries()) {
      if (z[row][column] === null) continue;
      const sizes = Object.entries({ x: left + 0.5, y: top + 0.5, width: right - left - 1, height: bottom - top - 1 });
      const place = Object.fromEntries(sizes.map(([name, size]) => [name, size.toFixed(2)]));
      cells.append(shape("rect", { ...place, fill: colourAt(colorscale, z[row][column], zmin, zmax) }));
    }
  }
  picture.replaceWith(cells);
}

/** From a point of the unit cube to [across, up, towards the viewer]. */
function projection(turn, height) {
  const tilt = 0.42;
  return ([x, y, z]) => {
    const near = (x - 0.5) * Math.cos(turn) + (y - 0.5) * Math.sin(turn);
    return [
      (y - 0.5) * Math.cos(turn) - (x - 0.5) * Math.sin(turn),
      z * height * Math.cos(tilt) - near * Math.sin(tilt),
      near,
    ];
  };
}

/** A surface as flat polygons, which need no WebGL and can be printed. */
function flatSurface({ data: [surface], layout: { scene, template } }, degrees) {
  const turn = (degrees * Math.PI) / 180;
  const project = projection(turn, scene.aspectratio.z);
  const logShare = (doses) => (dose) => Math.log(dose / doses[0]) / Math.log(doses.at(-1) / doses[0]);
  const [low, high] = [Math.min(0, ...surface.z.flat()), Math.max(100, ...surface.z.flat())];
  const shares = [logShare(surface.x), logShare(surface.y), (z) => (z - low) / (high - low)];
  const corner = (row, column) => [surface.x[column], surface.y[row], surface.z[row][column]];
  const placed = (point) => project(point.map((value, n) => shares[n](value)));
  const polygon = (points, more) => ({ type: "path", path: `M${points.map(([x, y]) => `${x},${y}`).join("L")}Z`, layer: "below", ...more });
  const square = [[0, 0], [0, 1], [1, 1], [1, 0]];

  const tiles = surface.y.slice(1).flatMap((_, row) =>
    surface.x.slice(1).map((_, column) => {
      const mean = square.reduce((sum, [r, c]) => sum + surface.surfacecolor[row + r][column + c], 0) / 4;
      const points = square.map(([r, c]) => placed(corner(row + r, column + c)));
      const fillcolor = colourAt(surface.colorscale, mean, surface.cmin, surface.cmax);
      return [points[0][2] + points[2][2], polygon(points, { fillcolor, line: { color: "#8793a0", width: 0.4 } })];
    }),
  );

  const [frontX, frontY] = [+(Math.cos(turn) > 0), +(Math.sin(turn) > 0)];
  const walls = [(a, b) => [a, b, 0], (a, b) => [1 - frontX, a, b], (a, b) => [a, 1 - frontY, b]].map(
    (place) => polygon(square.map(([a, b]) => project(place(a, b))), { line: { color: "#b4bcc5", width: 1 } }),
  );

  const sides = [[frontX, 1 - frontY], [1 - frontX, frontY]];
  const [left] = sides.sort((a, b) => project([...a, 0])[0] - project([...b, 0])[0]);
  const places = [(share) => [share, frontY, 0], (share) => [frontX, share, 0], (share) => [...left, share]];
  const annotations = [scene.xaxis, scene.yaxis, scene.zaxis].flatMap((axis, n) => {
    const [[x0, y0], [x1, y1]] = [0, 1].map((share) => project(places[n](share)));
    const isRight = n < 2 && x0 + x1 > 0;
    const ticks = n < 2 ? axis.tickvals : [50, 100];
    const every = Math.ceil(ticks.length / 4);
    const labels = ticks.filter((_, place) => place % every === 0).map((tick) => {
      const [x, y] = project(places[n](shares[n](tick)));
      const anchors = { xanchor: isRight ? "left" : "right", yanchor: n < 2 ? "top" : "middle" };
      return { x, y, text: `${tick}`, showarrow: false, font: axis.tickfont, ...anchors };
    });
    const title = { text: axis.title.text, font: axis.title.font, showarrow: false };
    if (n === 2) return [...labels, { ...title, x: x0, y: (y0 + y1) / 2, xshift: -34, textangle: -90 }];
    // Level, and under its own side, where a long name cannot meet the other's.
    const side = isRight ? "right" : "left";
    const under = { xref: "paper", x: +isRight, xanchor: side, align: side, yref: "paper", y: 0, yanchor: "top" };
    const text = (plain(title.text).match(/.{1,21}(\s|$)|.{21}/gu) ?? []).map(literal).join("<br>");
    return [...labels, { ...title, ...under, text }];
  });

  const points = surface.y.flatMap((_, row) => surface.x.map((_, column) => corner(row, column)));
  const [x, y] = [0, 1].map((axis) => points.map((point) => placed(point)[axis]));
  const { colorscale, colorbar, cmin, cmax } = surface;
  const marker = { color: surface.surfacecolor.flat(), opacity: 0, colorscale, colorbar, cmin, cmax, showscale: true };
  const hovertemplate = "%{customdata[0]} and %{customdata[1]}<br>%{customdata[2]}% viable<extra></extra>";
  const lines = Math.max(...annotations.map(({ text }) => text.split("<br>").length));
  return {
    data: [{ x, y, customdata: points, mode: "markers", marker, hovertemplate }],
    layout: {
      template,
      annotations,
      shapes: [...walls, ...tiles.sort(([a], [b]) => a - b).map(([, tile]) => tile)],
      margin: { l: 4, b: 8 + 15 * lines },
      xaxis: { visible: false, fixedrange: true, range: [-1.08, 0.95] },
      yaxis: { visible: false, fixedrange: true, range: [-0.42, 1.05] },
    },
  };
}
