// A list of examples to search, order and page through. The address holds all its state, and the rest follows it.

const PAGE_SIZE = 25;

const readAddress = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
const addressOf = state => `#${new URLSearchParams(Object.entries(state).filter(([, value]) => value))}`;

/** Gives each example the `key` that links name it by: its id, with a count where ids repeat. */
function assignKeys(examples) {
  const seen = new Map();
  for (const example of examples) {
    seen.set(example.id, (seen.get(example.id) ?? 0) + 1);
    example.key = seen.get(example.id) > 1 ? `${example.id}~${seen.get(example.id)}` : example.id;
  }
}

/** By rising value. Equals keep their order, and those without a value come last. */
function sortedBy(examples, measure) {
  const valued = examples.map(example => [measure(example) ?? Infinity, example]);
  return valued.sort(([a], [b]) => (a === b ? 0 : a - b)).map(([, example]) => example);
}

/** The two orders of one value, under the names `name` and `-name`. */
function bothOrders(name, rising, falling, measure) {
  const negated = (...given) => (measure(...given) === null ? null : -measure(...given));
  return [{ name, title: rising, measure }, { name: `-${name}`, title: falling, measure: negated }];
}

function referenceField({ references, unanswerable }, search) {
  if (unanswerable) return field("Reference", notice("Unanswerable: only declining is right."));
  const label = references.length > 1 ? `${references.length} references` : "Reference";
  const paragraphs = references.map(text => search.paragraph(text));
  return references.length > 0 && field(label, element("div.references", paragraphs));
}

class Pager {
  constructor(turnTo) {
    this.number = withAttributes(element("input"), { type: "number", min: 1, "aria-label": "Page" });
    this.number.onchange = () => turnTo(Number(this.number.value));
    this.previous = button("Previous", () => turnTo(this.page - 1));
    this.next = button("Next", () => turnTo(this.page + 1));
    this.total = element("span.soft");
    this.node = element("nav.row.pager", this.previous, this.number, this.total, this.next);
    this.node.setAttribute("aria-label", "Pages");
  }

  show(page, pages) {
    this.page = page;
    Object.assign(this.number, { max: pages, value: page });
    this.total.textContent = `of ${count(pages)}`;
    this.previous.disabled = page === 1;
    this.next.disabled = page === pages;
  }
}

/**
 * `textsOf(example)` is what a search reads. An order is {name, title, measure(example, state)}, and `menus` are
 * further choices, each {label, options}, by their names in the address. `cardOf(example, search, state)` gives
 * {aside, body, shown}, of which `shown` is called once the card is on the page, and `onClear` before cards go.
 */
class Listing {
  constructor(root, { examples, textsOf, orders, cardOf, onClear, menus = {} }) {
    Object.assign(this, { root, examples, textsOf, orders, cardOf, onClear });
    assignKeys(examples);
    const sort = { label: "Order", options: [{ name: "", title: "Input order" }, ...orders] };
    this.menus = Object.entries({ sort, ...menus }).map(([name, menu]) => this.menu(name, menu));
    this.box = this.searchBox();
    this.pagers = [0, 1].map(() => new Pager(page => this.turnTo(page)));
    this.status = withAttributes(element("p.soft.status"), { role: "status", tabindex: -1 });
    this.cards = element("div");
    const toolbar = element("div.row.toolbar", this.box, this.menus, this.pagers[0].node);
    fill(root, toolbar, this.status, this.cards, this.pagers[1].node);
    addEventListener("popstate", () => this.followAddress());
    this.followAddress();
  }

  searchBox() {
    const box = withAttributes(element("input"), {
      type: "search", autocomplete: "off", "aria-label": "Search", placeholder: 'Search words, ids or "a phrase"',
    });
    box.oninput = () => this.choose({ q: box.value }, true);
    return box;
  }

  menu(name, { label, options }) {
    const menu = element("select", options.map(option => new Option(option.title, option.name)));
    menu.onchange = () => this.choose({ [name]: menu.value });
    return withAttributes(menu, { name, autocomplete: "off", "aria-label": label });
  }

  /** Starts from the first page of another selection. A run of keystrokes is one step of the history. */
  choose(changes, typing = false) {
    this.go({ ...changes, page: "", example: "" }, typing);
    if (this.root.getBoundingClientRect().top < 0) this.scrollToTop();
  }

  turnTo(page) {
    this.go({ page, example: "" });
    this.scrollToTop();
    // The keyboard goes on from the first card, unless it is on a button that may be pressed again.
    const focused = document.activeElement;
    if (focused.disabled || !this.pagers[0].node.contains(focused)) this.status.focus({ preventScroll: true });
  }

  scrollToTop() {
    scrollBy(0, this.root.getBoundingClientRect().top);
  }

  go(changes, typing = false) {
    const method = typing && this.typing ? "replaceState" : "pushState";
    history[method](null, "", addressOf({ ...readAddress(), ...changes }));
    this.show();
    this.typing = typing;
  }

  followAddress() {
    this.typing = false;
    this.show();
    const linked = this.cards.querySelector(".linked");
    linked?.scrollIntoView();
    linked?.querySelector("a").focus({ preventScroll: true });
  }

  /** Sets the controls from the address, and returns its state with a valid choice for each menu. */
  restoreControls() {
    const state = { q: "", ...readAddress() };
    if (this.box.value !== state.q) this.box.value = state.q;
    for (const menu of this.menus) {
      menu.selectedIndex = Math.max(Array.from(menu.options).findIndex(({ value }) => value === state[menu.name]), 0);
      state[menu.name] = menu.value;
    }
    return state;
  }

  selection(search, state) {
    const found = this.examples.filter(example => search.finds([example.id, ...this.textsOf(example)]));
    const order = this.orders.find(({ name }) => name === state.sort);
    return order ? sortedBy(found, example => order.measure(example, state)) : found;
  }

  show() {
    const state = this.restoreControls();
    const search = new Search(state.q);
    const found = this.selection(search, state);
    const pages = Math.max(Math.ceil(found.length / PAGE_SIZE), 1);
    const linked = found.findIndex(example => example.key === state.example);
    const wanted = linked < 0 ? parseInt(state.page, 10) || 1 : Math.floor(linked / PAGE_SIZE) + 1;
    const page = Math.min(Math.max(wanted, 1), pages);
    const first = (page - 1) * PAGE_SIZE;
    const cards = found.slice(first, first + PAGE_SIZE).map(example => this.card(example, search, state));
    this.onClear?.();
    fill(this.cards, cards.map(card => card.node));
    cards.forEach(card => card.shown?.());
    this.pagers.forEach(pager => pager.show(page, pages));
    this.pagers[1].node.hidden = pages === 1;
    const range = `${count(first + 1)}–${count(first + cards.length)} of ${count(found.length)}`;
    const missing = state.example && linked < 0 ? `. The example “${state.example}” is not in this list` : "";
    this.status.textContent = (found.length ? range : "No match") + missing;
  }

  card(example, search, state) {
    const { aside, body, shown } = this.cardOf(example, search, state);
    const link = withAttributes(element("a", search.nodes(example.id)), {
      href: addressOf({ ...readAddress(), page: "", example: example.key }), title: "Link to this example",
    });
    const node = element("article.card", element("header.row.spread", element("h3", link), aside), body);
    node.classList.toggle("linked", example.key === state.example);
    return { node, shown };
  }
}
