// The comparison's tables, with each 95% interval drawn on its column's scale.

function shape(tag, attributes, ...children) {
  return fill(withAttributes(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes), children);
}

/** A function that gives a value's place, from `low` to `high`, as a percentage. */
const scale = (low, high) => value => `${high === low ? 50 : (100 * (value - low)) / (high - low)}%`;

function intervalDrawing(name, row) {
  const { mean, low, high } = row[name];
  if (mean === null) return null;
  const measured = data.rows.map(each => each[name]).filter(score => score.mean !== null);
  const ends = measured.flatMap(score => [score.low, score.mean, score.high]);
  const x = scale(Math.min(...ends), Math.max(...ends));
  const baseline = data.rows[0][name].mean;
  return shape(
    "svg", { class: "interval", "aria-hidden": true },
    shape("line", { class: "axis", x1: 0, x2: "100%", y1: "50%", y2: "50%" }),
    baseline !== null && shape("line", { class: "baseline", x1: x(baseline), x2: x(baseline), y1: 0, y2: "100%" }),
    shape("line", { class: "range", x1: x(low), x2: x(high), y1: "50%", y2: "50%" }),
    shape("line", { class: "mean", x1: x(mean), x2: x(mean), y1: "15%", y2: "85%" }),
  );
}

function cellElement([text, after, below, best], title, drawing) {
  const interval = element("small", below.replace("p ", "p\u00a0"));
  const content = [element(best ? "b" : "span", text), element("span.soft", after), drawing, interval];
  return withAttributes(element("td", content), { "data-title": title });
}

/** `drawn` names the scores of the grid's last columns. */
function gridElement({ heading, rows: [head, ...body], drawn }) {
  const nameAt = column => drawn[column - head.length + drawn.length];
  const rowElement = ([[system], ...cells], row) => element(
    "tr",
    withAttributes(element("th", system), { scope: "row" }),
    cells.map((cell, index) => {
      const name = nameAt(index + 1);
      return cellElement(cell, head[index + 1][0], name && intervalDrawing(name, data.rows[row]));
    }),
  );
  const titles = head.map(([text]) => element(text === "Runs" ? "th.runs" : "th", text));
  const table = element("table", element("thead", element("tr", titles)), element("tbody", body.map(rowElement)));
  return [element("h2", heading), element("div.card", table)];
}
