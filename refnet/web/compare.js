// The comparison: its tables and curves, and each example's responses side by side.

const { examples, rows, titles } = data;
const scoreNames = Object.keys(titles);
const DRAWING_NOTE = "A bar is a 95% interval on its column's scale. The grey tick is the first row's mean.";

/** Each system's value of the chosen score for an example, or null where it has none. */
const scoresOf = (example, { score }) => example.scores.map(own => own[scoreNames.indexOf(score)]);

/** From 0 to 1: over all pairs of responses, the mean share of their words that only one of them has. */
function disagreement({ responses }) {
  const words = responses.map(text => new Set(text?.toLowerCase().match(/[\p{L}\p{N}]+/gu)));
  const distances = words.flatMap((ours, index) => words.slice(0, index).map(theirs => {
    let shared = 0;
    for (const word of ours) shared += theirs.has(word);
    return ours.size + theirs.size ? 1 - shared / (ours.size + theirs.size - shared) : 0;
  }));
  return distances.reduce((sum, distance) => sum + distance, 0) / Math.max(distances.length, 1);
}

function scoreRange(example, state) {
  const known = scoresOf(example, state).filter(score => score !== null);
  return known.length ? Math.max(...known) - Math.min(...known) : null;
}

function gainOf(system, example, state) {
  const scores = scoresOf(example, state);
  return scores[system] === null || scores[0] === null ? null : scores[system] - scores[0];
}

function orders() {
  const wording = example => (example.disagreement ??= disagreement(example));
  const againstFirst = rows.slice(1).flatMap(({ name }, index) => bothOrders(
    `gain${index + 1}`, `${name}: most behind`, `${name}: most ahead`, (...given) => gainOf(index + 1, ...given),
  ));
  return [
    ...bothOrders("range", "Scores differ least", "Scores differ most", scoreRange).reverse(),
    ...bothOrders("wording", "Words differ least", "Words differ most", wording).reverse(),
    ...againstFirst,
  ];
}

/** The scores to choose from. ROUGE-L leads, since a single response's BLEU is often 0. */
function scoreMenu() {
  const first = ["answer_f1", "rouge_l"].find(name => name in titles) ?? scoreNames[0];
  const options = [...new Set([first, ...scoreNames])].map(name => ({ name, title: titles[name] }));
  return { label: "Score to show and order by", options };
}

function cardOf(example, search, state) {
  const scores = scoresOf(example, state);
  const best = scoreRange(example, state) ? Math.max(...scores) : undefined;
  const responses = example.responses.map((text, system) => {
    const heading = figures([[rows[system].name, scores[system]?.toFixed(1) ?? "–"]]);
    const node = element("div", heading, text === null ? declined() : search.paragraph(text));
    node.classList.toggle("best", scores[system] === best);
    node.classList.toggle("repeated", example.responses.indexOf(text) < system);
    return node;
  });
  const asked = example.question && element("div", field("Last turn", search.paragraph(example.question)));
  const answered = element("div", referenceField(example, search));
  return {
    aside: element("span.soft", `${titles[state.score]}, with the best in green`),
    body: [element("div.columns", asked, answered), element("div.responses", responses)],
  };
}

const sizes = `${counted(rows.length, "system")} · ${counted(examples.length, "example")}`;
fill(byId("about"), `${sizes} · against ${rows[0].name}`);
byId("skip").onclick = () => {
  byId("examples").scrollIntoView();
  byId("examples").querySelector("input").focus();
};
fill(byId("tables"), data.grids.map(gridElement));
fill(byId("notes"), [DRAWING_NOTE, ...data.notes].map(note => element("p", note)));
showCurves();
new Listing(byId("examples"), {
  examples,
  textsOf: ({ question, references, responses }) => [question, ...references, ...responses],
  orders: orders(),
  menus: { score: scoreMenu() },
  cardOf,
});
