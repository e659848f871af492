// The comparison: its tables and curves, and each example's responses side by side.

const { examples, rows, titles } = data;
const scoreNames = Object.keys(titles);
const DRAWING_NOTE = "Bold marks the highest mean in a column that is ranked. A bar is a 95% interval on its "
  + "column's scale, and the grey tick is the first row's mean. n is the number of examples that a cell counts, "
  + "averaged over the runs.";

/** From 0 to 1: over all pairs of responses, the mean share of their words that only one of them has. */
function disagreement(responses) {
  const words = responses.map(text => new Set(text?.toLowerCase().match(/[\p{L}\p{N}]+/gu)));
  const distances = words.flatMap((ours, index) => words.slice(0, index).map(theirs => {
    let shared = 0;
    for (const word of ours) shared += theirs.has(word);
    return ours.size + theirs.size ? 1 - shared / (ours.size + theirs.size - shared) : 0;
  }));
  return distances.reduce((sum, distance) => sum + distance, 0) / Math.max(distances.length, 1);
}

/** What the listing shows, for a choice of systems (see `Pair`) and of a score. */
class View {
  constructor(pair, score) {
    Object.assign(this, pair, { score, column: scoreNames.indexOf(score) });
    this.filters = [...this.verdictFilters(), ...this.differenceFilters()];
    this.orders = this.differenceOrders();
  }

  responsesOf = example => this.shown.map(row => example.responses[row]);

  scoreOf = (example, row) => example.scores[row][this.column];

  scoresOf = example => this.shown.map(row => this.scoreOf(example, row)).filter(score => score !== null);

  range(example) {
    const known = this.scoresOf(example);
    return known.length ? Math.max(...known) - Math.min(...known) : null;
  }

  gain(example, row) {
    const [ours, theirs] = [row, this.against].map(each => this.scoreOf(example, each));
    return ours === null || theirs === null ? null : ours - theirs;
  }

  verdictFilters() {
    const meant = this.system === undefined ? this.shown : [this.system];
    return verdictFilters({
      declined: example => meant.some(row => example.responses[row] === null),
      answered: example => meant.some(row => example.responses[row] !== null),
      goldOutside: example => meant.some(row => example.goldOutside.includes(row)),
    }, ` by ${meant.length > 1 ? "any system" : rows[meant[0]].name}`);
  }

  differenceFilters() {
    const { system, against } = this;
    const unlike = example => new Set(this.responsesOf(example)).size > 1;
    const differ = { name: "differ", title: "Responses differ", test: unlike };
    const higher = (name, row, sign) => (
      { name, title: `${rows[row].name} scores higher`, test: example => sign * this.gain(example, system) > 0 }
    );
    return system === undefined ? [differ] : [differ, higher("ahead", system, 1), higher("behind", against, -1)];
  }

  /** An unanswerable turn scores 100 or 0, and would crowd out the rest. It has filters of its own, and comes last. */
  differenceOrders() {
    const both = (name, rising, falling, measure) => (
      bothOrders(name, rising, falling, example => (example.unanswerable ? null : measure(example))).reverse()
    );
    const gains = this.shown.filter(row => row !== this.against).flatMap(row => both(
      `gain${row}`, `${rows[row].name}: most behind`, `${rows[row].name}: most ahead`, each => this.gain(each, row),
    ));
    return [
      ...both("range", "Scores differ least", "Scores differ most", example => this.range(example)),
      ...both("wording", "Words differ least", "Words differ most", each => disagreement(this.responsesOf(each))),
      ...gains,
    ];
  }

  textsOf = example => {
    const responses = this.responsesOf(example);
    return [example.question, ...example.references, ...responses, ...verdictTexts(example, responses.includes(null))];
  };

  cardOf = (example, search) => {
    const best = this.range(example) ? Math.max(...this.scoresOf(example)) : undefined;
    const responses = this.responsesOf(example).map((text, place, texts) => {
      const row = this.shown[place];
      const node = element(
        "div",
        figures([[rows[row].name, this.scoreOf(example, row)?.toFixed(2) ?? "–"]]),
        text === null ? declinedElement(example, search) : search.paragraph(text),
        example.goldOutside.includes(row) && notice("The gold span was outside what it read."),
      );
      node.classList.toggle("best", this.scoreOf(example, row) === best);
      node.classList.toggle("repeated", texts.indexOf(text) < place);
      return node;
    });
    const asked = example.question && element("div", field("Last turn", search.paragraph(example.question)));
    const answered = element("div", referenceField(example, search));
    return {
      aside: element("span.soft", `${titles[this.score]}, with the best in green`),
      body: [element("div.columns", asked, answered), element("div.responses", responses)],
    };
  };
}

// ROUGE-L leads where there is no Answer F1, since a single response's BLEU is often 0.
const firstScore = ["answer_f1", "rouge_l"].find(name => name in titles) ?? scoreNames[0];
const scoreOptions = [...new Set([firstScore, ...scoreNames])].map(name => ({ name, title: titles[name] }));

fill(byId("about"), `${counted(rows.length, "system")} · ${counted(examples.length, "example")}`);
fill(byId("credit"), data.credits.map(text => element("p", text)));
byId("skip").onclick = () => {
  byId("responses").scrollIntoView();
  byId("examples").querySelector("input").focus({ preventScroll: true });
};
fill(byId("tables"), data.grids.map(gridElement));
fill(byId("notes"), [DRAWING_NOTE, ...data.notes].map(note => element("p", note)));
showCurves();
const choose = changes => listing.choose(changes);
const [pair, scoreMenu] = [new Pair(choose), new Menu("score", "Score to show and order by", choose)];
const viewOf = () => new View(pair.show(), scoreMenu.offer(scoreOptions).name);
const listing = new Listing(byId("examples"), examples, viewOf, scoreMenu.node);
