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
  fill(byId("notes"), run.notes.join(" · ") || "There are no references, so nothing was scored.");
}

function showRun() {
  const settings = values => figures(Object.entries(values).map(([name, value]) => [name, String(value) || "none"]));
  const losses = Object.entries(run.summary).filter(([name]) => name.endsWith("_loss"));
  const facts = {
    Checkpoint: run.checkpoint,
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
  fill(byId("about"), [run.architecture.model, fileName(run.checkpoint), search, input].join(" · "));
}

function orders() {
  const confidence = example => example.responses[0].confidence;
  const byScore = scoreNames.filter(name => examples.some(example => hasScore(example, name))).flatMap(name => (
    bothOrders(name, `${run.titles[name]}, worst first`, `${run.titles[name]}, best first`, each => scoreOf(each, name))
  ));
  return [...bothOrders("confidence", "Least confident first", "Most confident first", confidence), ...byScore];
}

/** An example's own scores: a line against one reference, and a line against several. */
function scoreLines(example) {
  const own = scoreNames.filter(name => hasScore(example, name));
  const line = (names, heading) => figures(names.map((name, index) => (
    [(index ? "" : heading) + run.titles[singleOf(name)], scoreOf(example, name).toFixed(1)]
  )));
  return element("div", line(own.filter(isSingle), ""), line(own.filter(name => !isSingle(name)), "multi-ref: "));
}

function cardOf(example, search) {
  const card = new Card(example, search);
  return { aside: scoreLines(example), body: card.body(), shown: () => card.shown() };
}

function textsOf({ background, turns, references, responses, goldUnread }) {
  return [...responses.map(response => response.text), ...turns, ...references, goldUnread, background];
}

examples.forEach((example, index) => { example.background ??= examples[index - 1]?.background ?? ""; });
document.querySelectorAll("[data-part]").forEach(node => { node.hidden = !parts[node.dataset.part]; });
showScores();
showRun();
new Listing(byId("examples"), { examples, textsOf, orders: orders(), cardOf, onClear: () => explanation.hide() });
