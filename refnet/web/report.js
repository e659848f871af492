// The report: the run's scores and settings, and the list of its examples.

const MULTI = "multi_ref_";
const { examples, run } = data;
const scoreNames = Object.keys(run.titles);
const scoreOf = (example, name) => example.scores[scoreNames.indexOf(name)] ?? null;
const hasScore = (example, name) => scoreOf(example, name) !== null;
const isSingle = name => !name.startsWith(MULTI);
const singleOf = name => name.replace(MULTI, "");

/** How many examples a score counts. One without further references counts among those with several too. */
function examplesIn(name) {
  if (name === "answer_f1") return run.summary.examples;
  return examples.filter(example => hasScore(example, name) || hasScore(example, singleOf(name))).length;
}

function totalElement(name, label) {
  const value = run.summary[name];
  return name in run.summary && element(
    isSingle(name) ? "div" : "div.several",
    element("p.label", label),
    element("strong", value === null ? "–" : value.toFixed(2)),
    element("p.soft", `n = ${count(examplesIn(name))}`),
  );
}

function showScores() {
  const tiles = scoreNames.filter(isSingle).map(name => {
    const several = `multi-ref${name in run.summary ? "" : ` ${run.titles[name]}`}${name === "bleu" ? "*" : ""}`;
    const totals = [totalElement(name, run.titles[name]), totalElement(MULTI + name, several)];
    return totals.some(Boolean) && element("div.card.tile", totals);
  });
  fill(byId("scores"), tiles);
  fill(byId("notes"), run.notes.join(" ") || "There are no references, so nothing was scored.");
  fill(byId("cautions"), run.cautions.join(" "));
}

function showRun() {
  const settings = values => figures(Object.entries(values).map(([name, value]) => [name, String(value) || "none"]));
  const losses = Object.entries(run.summary).filter(([name]) => name.endsWith("_loss"));
  const facts = {
    [model.credit ? "Encoder" : "Checkpoint"]: run.checkpoint,
    Input: run.input.map(path => element("p", path)),
    Losses: losses.length > 0 && figures(losses.map(([name, value]) => [name.replace("_loss", ""), value.toFixed(4)])),
    Decoding: settings(run.search),
    Model: settings(run.architecture),
  };
  const terms = Object.entries(facts).map(([name, value]) => value && [element("dt", name), element("dd", value)]);
  fill(byId("run"), terms);

  const fileName = path => path.split("/").pop();
  const search = run.search.beam_size > 1 ? `beam of ${run.search.beam_size}` : "greedy search";
  const input = `${counted(examples.length, "example")} from ${run.input.map(fileName).join(", ")}`;
  const threshold = +model.minConfidence.toPrecision(3);
  const declining = threshold ? `declines below a confidence of ${threshold}` : "never declines";
  const trained = model.credit ? [] : [fileName(run.checkpoint), search];
  fill(byId("about"), [model.name, ...trained, declining, input].join(" · "));
  fill(byId("credit"), model.credit);
  fill(byId("confidence"), `${model.confidence} ${model.confidenceRule} This run ${declining}.`);
}

function orders() {
  const confidence = example => example.responses[0].confidence;
  const byScore = scoreNames.filter(name => examples.some(example => hasScore(example, name))).flatMap(name => (
    bothOrders(name, `${run.titles[name]}, worst first`, `${run.titles[name]}, best first`, each => scoreOf(each, name))
  ));
  return [...bothOrders("confidence", "Least confident first", "Most confident first", confidence), ...byScore];
}

/** An example's own scores: a line against one reference, and a line against several, if it has them. */
function scoreLines(example) {
  const own = scoreNames.filter(name => hasScore(example, name));
  const single = own.filter(name => MULTI + name in run.titles); // Answer F1 has no twin: it reads all references
  const several = own.filter(name => !single.includes(name));
  const line = names => figures(names.map(name => [run.titles[singleOf(name)], scoreOf(example, name).toFixed(2)]));
  if (own.every(isSingle)) return line(own);
  const named = (label, names) => [element("span.label", label), line(names)];
  return element("div.own", named("Single-ref", single), named("Multi-ref", several));
}

function cardOf(example, search) {
  const card = new Card(example, search);
  return { aside: scoreLines(example), body: card.body(), shown: () => card.shown() };
}

function textsOf(example) {
  const { background, turns, references, responses, goldUnread, declined } = example;
  const said = responses.map(response => response.text);
  return [...said, ...verdictTexts(example, declined), ...turns, ...references, goldUnread, background];
}

const filters = verdictFilters({
  declined: example => example.declined,
  answered: example => !example.declined,
  goldOutside: example => example.goldOutside,
});
if (run.summary.also_in_training) {
  filters.push({ name: "trained", title: "Also in training", test: example => example.trained });
}
const view = { textsOf, filters, orders: orders(), cardOf };

examples.forEach((example, index) => { example.background ??= examples[index - 1]?.background ?? ""; });
document.querySelectorAll("[data-part]").forEach(node => { node.hidden = !parts[node.dataset.part]; });
showScores();
showRun();
new Listing(byId("examples"), examples, () => {
  explanation.hide(); // its card is about to go
  return view;
});
