// Making elements. A string among the children becomes a text node, so no text is ever read as markup.

const byId = id => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const count = number => number.toLocaleString("en");
const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

/** Replaces a node's children. Lists are flattened, and what is false, empty or missing is left out. */
function fill(node, ...children) {
  node.replaceChildren();
  children.flat(Infinity).filter(Boolean).forEach(child => node.append(child));
  return node;
}

/** The element that `tag.class.class` names. */
function element(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  return fill(node, children);
}

function withAttributes(node, attributes) {
  Object.entries(attributes).forEach(([name, value]) => node.setAttribute(name, value));
  return node;
}

function button(text, onclick) {
  return Object.assign(element("button", text), { type: "button", onclick });
}

/** Named figures in a line, from pairs of a name and its value as text. */
function figures(pairs) {
  return element("div.figures", pairs.map(([name, value]) => element("span", `${name} `, element("b", value))));
}

/** A confidence, and the threshold that it missed, if any, with enough digits to tell them apart. */
function confidenceFigures(confidence, needed) {
  if (!needed) return [["confidence", confidence.toFixed(2)]];
  const digits = [2, 3, 4, 5].find(each => confidence.toFixed(each) !== needed.toFixed(each)) ?? 6;
  return [["confidence", confidence.toFixed(digits)], ["needed", needed.toFixed(digits)]];
}

const field = (label, ...content) => [element("div.label", label), content];
const notice = text => element("p.notice", text);
