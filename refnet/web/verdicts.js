// Declined and unanswerable turns, and unread gold spans: what the cards call them, and the filters that list them.

const UNANSWERABLE = "Unanswerable: only declining is right.";
const hasAnswer = example => !example.unanswerable && example.references.length > 0;

function declinedText(example) {
  return `Declined to answer${example.unanswerable ? " (rightly)" : hasAnswer(example) ? " (wrongly)" : ""}`;
}

const declinedElement = (example, search) => element("span.declined", search.nodes(declinedText(example)));

/** The labels that a search reads. */
const verdictTexts = (example, declined) => [declined && declinedText(example), example.unanswerable && UNANSWERABLE];

/** `declined`, `answered` and `goldOutside` are tests of an example. `by` ends each title. */
function verdictFilters({ declined, answered, goldOutside }, by = "") {
  return [
    ["declined", "Declined", declined],
    ["wrongly-declined", "Wrongly declined", example => declined(example) && hasAnswer(example)],
    ["wrongly-answered", "Unanswerable, but answered", example => answered(example) && example.unanswerable],
    ["gold-unread", "Gold span outside what was read", goldOutside],
  ].map(([name, title, test]) => ({ name, title: title + by, test }));
}

function referenceField({ references, unanswerable }, search) {
  if (unanswerable) return field("Reference", notice(search.nodes(UNANSWERABLE)));
  const label = references.length > 1 ? `${references.length} references` : "Reference";
  const paragraphs = references.map(text => search.paragraph(text));
  return references.length > 0 && field(label, element("div.references", paragraphs));
}
