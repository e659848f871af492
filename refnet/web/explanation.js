// Why a token was written: a panel beside the response, which stays inside the window.

// In the switcher's order, each under the initial that the data gives it.
const ORIGINS = {
  p: { verb: "predict", past: "predicted", part: "words" },
  c: { verb: "copy", past: "copied", part: "copies" },
  q: { verb: "quote", past: "quoted", part: "spans" },
};
const RANKS = "ABC";
const NEIGHBOURING_CHARACTERS = 16;

const { model } = data.run;
const parts = {
  ...model.parts,
  switcher: model.parts.copies,
  attention: model.parts.background && model.parts.words,
  search: !model.credit,
};

/** A token's strongest attention weights, from the flat numbers of the data. */
function attentionOf([, , ...numbers]) {
  return Array.from({ length: numbers.length / 3 }, (_, index) => {
    const [start, end, weight] = numbers.slice(3 * index);
    return { start, end, weight, classes: ["attended", `rank-${index}`], labels: { rank: RANKS[index] } };
  });
}

function share(label, thousandths) {
  const bar = element("span.bar");
  bar.style.setProperty("--share", `${thousandths / 10}%`);
  return [label, bar, element("output", `${(thousandths / 10).toFixed(1)}%`)];
}

function switcherField({ origin, switcher }) {
  const shares = Object.entries(ORIGINS).map(([initial, { verb, part }], index) => (
    parts[part] && share(element(initial === origin ? "b" : "span", verb), switcher[index])
  ));
  return field(origin === "q" ? "Switcher, at the quote's start" : "Switcher", element("div.shares.switcher", shares));
}

/** Why the origin is not the switcher's largest figure, if it is not. */
function surprise({ origin, switcher }) {
  const [predict, copy, quote] = switcher;
  const { beam_size: beamSize, actions } = data.run.search;
  if (switcher[Object.keys(ORIGINS).indexOf(origin)] === Math.max(...switcher)) return "";
  if (origin !== "q" && quote < Math.max(predict, copy)) {
    return `This very word got more of its probability from ${ORIGINS[origin].verb}ing.`;
  }
  if (actions !== "both") return `The search was limited by --actions=${actions}.`;
  if (beamSize > 1) return "The beam keeps the best whole response, not the likeliest step.";
  return quote < predict + copy ? "Predicting and copying together outweigh quoting." : "No new span could be quoted.";
}

/** An attended word between its neighbours, which tell one occurrence from another. */
function inPlace({ start, end, labels }, background) {
  const [from, to] = [start - NEIGHBOURING_CHARACTERS, end + NEIGHBOURING_CHARACTERS];
  const [before, after] = [background.slice(from, start), background.slice(end, to)];
  const node = element(
    "span",
    element("span.soft", from > 0 ? before.replace(/^\S*\s*/, "…") : before),
    element("b", background.slice(start, end)),
    element("span.soft", to < background.characters.length ? after.replace(/\s*\S*$/, "…") : after),
  );
  return withAttributes(node, { "data-rank": labels.rank });
}

function attentionField(attention, background) {
  const shares = attention.map(place => share(inPlace(place, background), place.weight));
  const none = notice(`None: ${background.characters.length ? "this quote ended the response" : "no background"}.`);
  return field("Attention", shares.length ? element("div.shares.attention", shares) : none);
}

const explanation = {
  panel: byId("why"),
  token: null,

  /** `token` is {node, origin, switcher, attention}. */
  show(token, background) {
    this.token = token;
    const reason = parts.switcher && surprise(token);
    fill(
      this.panel,
      element("p", element("b", `“${token.node.textContent}”`), ` was ${ORIGINS[token.origin].past}.`),
      parts.switcher && [switcherField(token), reason && notice(reason)],
      parts.attention && attentionField(token.attention, background),
      !parts.attention && notice("This model has no switcher, and no attention weights on the background."),
    );
    this.panel.hidden = false;
    this.place();
  },

  hide() {
    this.token = null;
    this.panel.hidden = true;
  },

  /** Under the response if there is room, and else over the token. */
  place() {
    if (!this.token) return;
    const word = this.token.node.getBoundingClientRect();
    const response = this.token.node.closest(".response").getBoundingClientRect();
    const { style } = this.panel;
    style.left = `${response.left}px`;
    style.width = `${Math.min(response.width, 460)}px`;
    const height = this.panel.offsetHeight + 6;
    const tops = [response.bottom + 6, word.bottom + 6, response.top - height, word.top - height];
    style.top = `${tops.find(top => top >= 0 && top + height <= innerHeight) ?? 0}px`;
    style.visibility = word.bottom < 0 || word.top > innerHeight ? "hidden" : "";
  },
};

["scroll", "resize"].forEach(event => addEventListener(event, () => explanation.place()));
addEventListener("keydown", event => event.key === "Escape" && explanation.hide());
