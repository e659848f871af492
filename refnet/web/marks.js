// Text with marked ranges. Ranges count code points, as Python does, and not JavaScript's UTF-16 units.
// A mark is {start, end, classes}, and may have `labels`, which become data attributes of its last piece.

class MarkedText {
  constructor(text, marks = []) {
    this.characters = Array.from(text);
    this.marks = marks;
  }

  slice(start, end) {
    return this.characters.slice(Math.max(start, 0), end).join("");
  }

  /** The nodes of a range. Marks may overlap, so it is cut wherever one starts or ends. */
  nodes(start = 0, end = this.characters.length) {
    const inner = this.marks.flatMap(mark => [mark.start, mark.end]).filter(cut => start < cut && cut < end);
    const cuts = [start, ...new Set(inner.sort((a, b) => a - b)), end];
    return cuts.slice(1).map((cut, index) => this.piece(cuts[index], cut));
  }

  piece(start, end) {
    const over = this.marks.filter(mark => mark.start <= start && end <= mark.end);
    if (!over.length) return this.slice(start, end);
    const node = element(["span", ...over.flatMap(mark => mark.classes)].join("."), this.slice(start, end));
    for (const mark of over.filter(each => each.end === end && each.labels)) {
      for (const [name, label] of Object.entries(mark.labels)) {
        node.dataset[name] = [node.dataset[name], label].filter(Boolean).join(",");
      }
    }
    return node;
  }

  /** The nodes of a range in which some parts, each {start, end, node} and in order, have been made already. */
  around(parts, start = 0, end = this.characters.length) {
    const gapStarts = [start, ...parts.map(part => part.end)];
    const upToLast = parts.map((part, index) => [this.nodes(gapStarts[index], part.start), part.node]);
    return [upToLast, this.nodes(gapStarts[parts.length], end)];
  }
}

// Quotes are numbered from 1 and take two colours in turn, so that neighbours stay apart.
const quoteClasses = number => (number % 2 ? ["quoted"] : ["quoted", "even"]);

/** The marks, in a document, of one response's quotes. `followed` is the number of one to single out. */
function sourceMarks(quotes, followed) {
  return quotes.map(({ start, end }, index) => {
    const number = index + 1;
    const classes = quoteClasses(number).concat(number === followed ? "source" : []);
    return { start, end, classes, labels: { number } };
  });
}

/** A quote in a response. A click on it, or Enter in it, calls `follow` with its number. */
function quoteElement(number, content, follow) {
  // A button could wrap onto a line of its own, and a span cannot.
  const cite = withAttributes(element("span.cite"), {
    role: "link", tabindex: 0, "data-number": number, "aria-label": `Show the source of quote ${number}`,
  });
  const node = element(["span.quote", ...quoteClasses(number)].join("."), content, cite);
  node.onclick = () => follow(number);
  node.addEventListener("keydown", event => event.key === "Enter" && follow(number));
  return node;
}

/** Scrolls a document's box, and not the page, until the first match of a selector shows. */
function scrollWithin(box, selector) {
  const target = box.querySelector(selector);
  if (!target) return;
  const top = target.offsetTop - box.scrollTop;
  if (top < 0 || top + target.offsetHeight > box.clientHeight) box.scrollTop = target.offsetTop - box.clientHeight / 4;
}

/** Brings the quote that was followed into view, in its box and on the page. */
function revealSource(box) {
  scrollWithin(box, ".source");
  box.querySelector(".source").scrollIntoView({ block: "nearest" });
}

function windowNotice([start, end]) {
  return `Only a part of the text was used: characters ${count(start + 1)} to ${count(end)}.`;
}
