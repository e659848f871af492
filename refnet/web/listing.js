// A list of examples to search, filter, order and page through. The address holds all its state.

const PAGE_SIZE = 25;

const readAddress = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
const addressOf = state => `#${new URLSearchParams(Object.entries(state).filter(([, value]) => value))}`;

/** Gives each example the `key` that links name it by: its id, with a count that makes no real id if it repeats. */
function assignKeys(examples) {
  const [ids, counts] = [new Set(examples.map(example => example.id)), new Map()];
  for (const example of examples) {
    let number = (counts.get(example.id) ?? 0) + 1;
    while (number > 1 && ids.has(`${example.id}~${number}`)) number += 1;
    counts.set(example.id, number);
    example.key = number > 1 ? `${example.id}~${number}` : example.id;
  }
}

/** By rising value. Equals keep their order, and those without a value come last. */
function sortedBy(examples, measure) {
  const valued = examples.map(example => [measure(example) ?? Infinity, example]);
  return valued.sort(([a], [b]) => (a === b ? 0 : a - b)).map(([, example]) => example);
}

/** The two orders of one value, under the names `name` and `-name`. */
function bothOrders(name, rising, falling, measure) {
  const negated = example => (measure(example) === null ? null : -measure(example));
  return [{ name, title: rising, measure }, { name: `-${name}`, title: falling, measure: negated }];
}

/** A choice among options, each {name, title}, that the address holds under `name`. */
class Menu {
  constructor(name, label, choose) {
    this.node = withAttributes(element("select"), { name, autocomplete: "off", "aria-label": label });
    this.node.onchange = () => choose({ [name]: this.node.value });
  }

  /** Offers these options, and returns the one that the address names, or else the first. */
  offer(options) {
    const wanted = readAddress()[this.node.name];
    this.node.length = options.length; // the same elements, so that an open menu stays open
    options.forEach(({ name, title }, index) => Object.assign(this.node[index], { value: name, text: title }));
    this.node.selectedIndex = Math.max(options.findIndex(({ name }) => name === wanted), 0);
    return options[this.node.selectedIndex];
  }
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
 * `viewOf()` is called whenever the address changes, and gives {textsOf, filters, orders, cardOf}.
 * `textsOf(example)` is what a search reads. A filter is {name, title, test}, and an order {name, title, measure}.
 * `cardOf(example, search)` gives {aside, body, shown}, of which `shown` is called once the card is on the page.
 * `controls` join the toolbar.
 */
class Listing {
  constructor(root, examples, viewOf, controls = []) {
    Object.assign(this, { root, examples, viewOf });
    assignKeys(examples);
    this.filter = new Menu("show", "Examples to show", changes => this.choose(changes));
    this.order = new Menu("sort", "Order", changes => this.choose(changes));
    this.box = this.searchBox();
    this.pagers = [0, 1].map(() => new Pager(page => this.turnTo(page)));
    this.status = withAttributes(element("p.soft.status"), { role: "status", tabindex: -1 });
    this.cards = element("div");
    const menus = [this.filter.node, this.order.node, controls];
    const toolbar = element("div.row.toolbar", this.box, menus, this.pagers[0].node);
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

  /** The examples that the address selects, in its order. A filter's count is of those that the search finds. */
  selection(search, { textsOf, filters, orders }) {
    const found = this.examples.filter(example => search.finds(example.id, textsOf(example)));
    const { kept } = this.filter.offer([{ name: "", title: "All", test: () => true }, ...filters].map(filter => {
      const passing = found.filter(filter.test);
      return { name: filter.name, title: `${filter.title} (${count(passing.length)})`, kept: passing };
    }));
    const { measure } = this.order.offer([{ name: "", title: "Input order" }, ...orders]);
    return measure ? sortedBy(kept, measure) : kept;
  }

  show() {
    const state = { q: "", ...readAddress() };
    if (this.box.value !== state.q) this.box.value = state.q;
    const [search, view] = [new Search(state.q), this.viewOf()];
    const found = this.selection(search, view);
    const pages = Math.max(Math.ceil(found.length / PAGE_SIZE), 1);
    const linked = found.findIndex(example => example.key === state.example);
    const wanted = linked < 0 ? parseInt(state.page, 10) || 1 : Math.floor(linked / PAGE_SIZE) + 1;
    const page = Math.min(Math.max(wanted, 1), pages);
    const first = (page - 1) * PAGE_SIZE;
    const cards = found.slice(first, first + PAGE_SIZE).map(example => this.card(example, search, view));
    fill(this.cards, cards.map(card => card.node));
    cards.forEach(card => card.shown?.());
    this.pagers.forEach(pager => pager.show(page, pages));
    this.pagers[1].node.hidden = pages === 1;
    const range = `${count(first + 1)}–${count(first + cards.length)} of ${count(found.length)}`;
    const missing = state.example && linked < 0 ? `. The example “${state.example}” is not in this list` : "";
    this.status.textContent = (found.length ? range : "No match") + missing;
  }

  card(example, search, { cardOf }) {
    const { aside, body, shown } = cardOf(example, search);
    const link = withAttributes(element("a", search.nodes(example.id, "id")), {
      href: addressOf({ ...readAddress(), page: "", example: example.key }), title: "Link to this example",
    });
    const node = element("article.card", element("header.row.spread", element("h3", link), aside), body);
    node.classList.toggle("linked", example.key === readAddress().example);
    return { node, shown };
  }
}
