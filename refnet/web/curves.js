// The experiments' validation curves. A system's runs share a colour, and each has a dash and a number.

const COLOURS = ["#3b7dd8", "#e0781f", "#1fa276", "#c9579f", "#8f76d9", "#a39220"];
const DASHES = ["none", "7 3", "2 3", "9 3 2 3"];
const systemsWithCurves = [...new Set(data.curves.map(curve => curve.system))];
data.curves.forEach((curve, index) => { curve.number = index + 1; });

function inStyleOf({ system, number }, ...shapes) {
  const dash = DASHES[(number - 1) % DASHES.length];
  const group = shape("g", { class: "curve", "stroke-dasharray": dash, "data-run": number }, shapes);
  group.style.setProperty("--colour", COLOURS[systemsWithCurves.indexOf(system) % COLOURS.length]);
  return group;
}

/** About five round values that take in all of these, at least `leastStep` apart. */
function ticksFor(values, leastStep) {
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const rough = Math.max((high - low) / 5, leastStep);
  const step = [1, 2, 5, 10].map(digit => digit * 10 ** Math.floor(Math.log10(rough))).find(size => size >= rough);
  const first = Math.floor(low / step);
  return Array.from({ length: Math.ceil(high / step) - first + 1 }, (_, index) => +((first + index) * step).toFixed(6));
}

function curveDrawing(curve, key, x, y) {
  const { system, run, number, points } = curve;
  const lines = points.slice(1).map((point, index) => shape("line", {
    x1: x(points[index].epoch), y1: y(points[index][key]), x2: x(point.epoch), y2: y(point[key]),
  }));
  const dots = points.map(point => shape(
    "circle",
    { cx: x(point.epoch), cy: y(point[key]), ...(point.best ? { class: "best", r: 5 } : { r: 2 }) },
    shape("title", {}, `${system}, ${run}, epoch ${point.epoch}: ${point[key].toFixed(2)}`),
  ));
  const tagAt = point => shape("text", { x: x(point.epoch), y: y(point[key]), dx: 8, dy: 4 }, String(number));
  return inStyleOf(curve, lines, dots, points.slice(-1).map(tagAt));
}

/** One of the points' values by epoch. Places are percentages, so that text keeps its size at any width. */
function chart(title, allCurves, key) {
  const curves = allCurves.map(curve => ({ ...curve, points: curve.points.filter(point => point[key] !== null) }));
  const points = curves.flatMap(curve => curve.points);
  if (!points.length) return null;
  const epochs = ticksFor(points.map(point => point.epoch), 1);
  const levels = ticksFor(points.map(point => point[key]), 0.01);
  const x = scale(epochs[0], epochs[epochs.length - 1]);
  const y = scale(levels[levels.length - 1], levels[0]);
  const drawing = shape(
    "svg", { class: "chart", role: "img", "aria-label": `${title} by epoch` },
    levels.map(level => [
      shape("line", { class: "rule", x1: 0, x2: "100%", y1: y(level), y2: y(level) }),
      shape("text", { x: -8, y: y(level), dy: 4, "text-anchor": "end" }, String(level)),
    ]),
    epochs.map(epoch => shape("text", { x: x(epoch), y: "100%", dy: 18, "text-anchor": "middle" }, String(epoch))),
    curves.map(curve => curveDrawing(curve, key, x, y)),
  );
  return element("figure", element("figcaption.label", `${title} by epoch`), drawing);
}

/** Fades all curves but one, or none. */
function singleOut(number) {
  for (const group of byId("curves").querySelectorAll(".curve")) {
    group.classList.toggle("faded", Boolean(number) && Number(group.dataset.run) !== number);
  }
}

function keyElement(curve) {
  const { system, run, number, points } = curve;
  const best = points.find(point => point.best);
  const node = element(
    "p",
    shape("svg", { class: "swatch" }, inStyleOf(curve, shape("line", { x2: "100%", y1: 5, y2: 5 }))),
    element("b", ` ${number}. ${system}`),
    `, ${run}: ${counted(points[points.length - 1].epoch, "epoch")}`,
    best && `, best at ${best.epoch}`,
  );
  node.tabIndex = 0;
  node.onmouseenter = node.onfocus = () => singleOut(number);
  node.onmouseleave = node.onblur = () => singleOut();
  return node;
}

function showCurves() {
  const { curves } = data;
  const titles = [...new Set(curves.map(curve => curve.title))];
  const byScore = titles.map(title => chart(title, curves.filter(curve => curve.title === title), "score"));
  byId("validation").hidden = !curves.length;
  fill(byId("key"), curves.map(keyElement));
  fill(byId("curves"), byScore, chart("Loss", curves, "loss"));
}
