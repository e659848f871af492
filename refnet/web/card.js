// One example of the report: its background beside its context, responses and references.

function quotesOf({ actions }) {
  return actions.filter(([origin]) => origin === "q").map(([, , , [start, end]]) => ({ start, end }));
}

/** Makes a response's tokens one stop for Tab, within which the arrow keys move. */
function linkByArrows(nodes) {
  nodes.forEach((node, index) => {
    node.tabIndex = index ? -1 : 0;
    node.onkeydown = event => {
      const next = nodes[{ ArrowLeft: index - 1, ArrowRight: index + 1, Home: 0, End: nodes.length - 1 }[event.key]];
      if (!next || event.altKey) return;
      event.preventDefault();
      next.focus();
    };
  });
}

class Card {
  constructor(example, search) {
    Object.assign(this, { example, search, tokens: [] });
    this.background = new MarkedText(example.background);
    this.lastingMarks = search.marks(example.background);
    if (example.gold) this.lastingMarks.push({ start: example.gold[0], end: example.gold[1], classes: ["gold"] });
    this.box = withAttributes(element("div.document"), { dir: "auto" });
    this.box.classList.toggle("unread", !parts.background);
    this.unfolded = !example.declined || example.responses.some(({ text }) => search.marks(text).length);
    this.rest();
  }

  /** Lights up the best response's quotes, unless it was declined and is folded away. */
  rest() {
    this.showing = { response: this.unfolded ? this.example.responses[0] : null };
    this.paint();
  }

  body() {
    const { example, search } = this;
    const responses = example.responses.map(response => this.responseElement(response));
    const label = responses.length > 1 && !example.declined ? `${responses.length} best responses` : "Response";
    const answer = field(label, example.declined ? this.declinedElements(responses) : responses);
    return element(
      "div.columns",
      element("div", field("Background", this.backgroundNotice(), this.box), this.unreadGoldField()),
      element("div", this.contextField(), answer, referenceField(example, search)),
    );
  }

  /** Starts a long background at what matters most in it. */
  shown() {
    scrollWithin(this.box, [".match", ".quoted"].find(selector => this.box.querySelector(selector)) ?? ".gold");
  }

  paint(attention = []) {
    const { response, followed } = this.showing;
    const sources = response ? sourceMarks(quotesOf(response), followed) : [];
    const outlined = attention.filter(place => place.weight > 0);
    this.background.marks = [...this.lastingMarks, ...sources, ...outlined];
    const { scrollTop } = this.box;
    fill(this.box, this.background.nodes()).scrollTop = scrollTop;
  }

  backgroundNotice() {
    if (!parts.background) return notice("This model does not read the background.");
    return this.example.window && notice(windowNotice(this.example.window));
  }

  unreadGoldField() {
    const { gold, goldUnread, goldOutside } = this.example;
    const outside = goldOutside ? "outside that part" : "not located";
    const label = `Gold span, ${gold ? "cut by the edge of that part" : outside}`;
    return goldUnread && field(label, element("p", element("span.gold", this.search.nodes(goldUnread))));
  }

  contextField() {
    const { turns, contextTokens } = this.example;
    const read = data.run.search.max_con_enc_steps;
    const cut = model.credit
      ? turns.length > 1 && "Only the last turn was read."
      : contextTokens && `Only the last ${count(read)} of its ${count(contextTokens)} tokens were read.`;
    const paragraphs = turns.filter(Boolean).map(turn => this.search.paragraph(turn));
    return field(
      "Context",
      this.example.trained && notice("This turn was also in training."),
      cut && notice(cut),
      paragraphs.length ? element("div.turns", paragraphs) : notice("None."),
    );
  }

  declinedElements(responses) {
    const withheld = element("details", element("summary", "What it would have said"), responses);
    withheld.open = this.unfolded;
    withheld.ontoggle = () => {
      if (this.unfolded === withheld.open) return;
      this.unfolded = withheld.open;
      this.rest();
      this.shown();
    };
    const missed = confidenceFigures(this.example.responses[0].confidence, model.minConfidence);
    return [element("p", declinedElement(this.example, this.search)), figures(missed), withheld];
  }

  responseElement(response) {
    const score = parts.search ? [["search score", response.score.toFixed(2)]] : [];
    return element(
      "div.response",
      withAttributes(element("p.text", this.written(response)), { dir: "auto" }),
      figures([...confidenceFigures(response.confidence), ...score]),
    );
  }

  written(response) {
    const text = new MarkedText(response.text, this.search.marks(response.text));
    const firstToken = this.tokens.length;
    let quotes = 0;
    const actions = response.actions.map(([origin, switcher, numbers]) => {
      const tokens = numbers.map(each => this.token(each, text, { response, origin, switcher }));
      if (origin !== "q") return tokens[0];
      const [start, end] = [tokens[0].start, tokens[tokens.length - 1].end];
      const follow = number => this.follow(response, number);
      return { start, end, node: quoteElement(++quotes, text.around(tokens, start, end), follow) };
    });
    linkByArrows(this.tokens.slice(firstToken).map(token => token.node));
    return text.around(actions);
  }

  token(numbers, text, action) {
    const [start, end] = numbers;
    const node = element(action.origin === "c" ? "span.token.copied" : "span.token", text.nodes(start, end));
    const token = { ...action, start, end, node, attention: attentionOf(numbers) };
    node.onmouseenter = node.onfocus = () => this.explain(token);
    node.onmouseleave = node.onblur = () => this.leave(token);
    this.tokens.push(token);
    return token;
  }

  explain(token) {
    if (this.showing.response !== token.response) this.showing = { response: token.response };
    this.paint(token.attention);
    scrollWithin(this.box, ".rank-0");
    explanation.show(token, this.background);
  }

  /** Goes back to the token that has the focus, if one has. */
  leave(token) {
    const focused = this.tokens.find(({ node }) => node === document.activeElement);
    if (focused) return this.explain(focused);
    if (this.showing.followed) this.paint();
    else this.rest();
    if (explanation.token === token) explanation.hide();
  }

  follow(response, followed) {
    this.showing = { response, followed };
    this.paint(explanation.token?.response === response ? explanation.token.attention : []);
    revealSource(this.box);
  }
}
