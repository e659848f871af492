// The comparison's tables, with each 95% interval drawn on its column's scale.

function shape(tag, attributes, ...children) {
  return fill(withAttributes(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes), children);
}

/** A function that gives a value's place, from `low` to `high`, as a percentage. */
const scale = (low, high) => value => `${high === low ? 50 : (100 * (value - low)) / (high - low)}%`;

function intervalDrawing(name, row) {
  const { mean, low, high } = row[name];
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

/** These figures are rounded already, so each keeps all its digits. */
function cellDetails({ low, high, p, count: counting }) {
  return [`${low.toFixed(2)}–${high.toFixed(2)}`, p !== null && `p = ${p}`, `n = ${count(counting)}`].filter(Boolean);
}

/** `name` is the score that a cell of `row` has an interval for, if any. A line may break only between figures. */
function cellElement([text, after, , best], title, name, row) {
  const measured = name && row[name].mean !== null;
  const content = [
    element("p.value", element(best ? "b" : "span", text), element("span.soft", after)),
    measured && intervalDrawing(name, row),
    measured && element("p.figures", cellDetails(row[name]).map(detail => element("span", detail))),
  ];
  return withAttributes(element("td", content), { "data-title": title });
}

/** `drawn` names the scores of the grid's last columns. */
function gridElement({ heading, rows: [head, ...body], drawn }) {
  const nameAt = column => drawn[column - head.length + drawn.length];
  const rowElement = ([[system], ...cells], row) => element(
    "tr",
    withAttributes(element("th", system), { scope: "row" }),
    cells.map((cell, index) => cellElement(cell, head[index + 1][0], nameAt(index + 1), data.rows[row])),
  );
  const titles = head.map(([text]) => element(text === "Runs" ? "th.runs" : "th", text));
  const table = element("table", element("thead", element("tr", titles)), element("tbody", body.map(rowElement)));
  return [element("h2", heading), element("div.card", table)];
}
