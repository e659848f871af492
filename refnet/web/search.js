// A search: every term must occur. A bare term starts a word, and one in quotation marks is whole words in a row.

const LETTER = "[\\p{L}\\p{N}\\p{M}]";
const WORD = new RegExp(`^${LETTER}+$`, "u");
// Prepared data has "do n't" and "well - known", so a term is cut where the tokeniser may have put a space.
const PIECES = new RegExp(`n't|(?:(?!n't)${LETTER})+|\\S`, "giu");
const NO_LETTER_BEFORE = `(?<!${LETTER})`;
// An apostrophe within a word does not end it: "don" is not a whole word of "don't", nor "do" of "do n't".
const WORD_START = `(?<!${LETTER}['’]?)`;
const WORD_END = `(?!['’]?${LETTER}| (?:n['’]t|['’](?:s|m|d|re|ve|ll))(?!${LETTER}))`;
const UNSPACED_SCRIPT = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}]/u;

function characterPattern(character) {
  if (character === "'") return "['‘’]";
  if (character === '"') return '["“”]';
  const decomposed = character.normalize("NFD");
  return decomposed === character ? character.replace(/[$()*+./?[\\\]^{|}]/, "\\$&") : `(?:${character}|${decomposed})`;
}

/** A term's patterns for text and for ids, which it may also end, or lie anywhere in if it has a digit. */
function termPatterns(term, whole) {
  const pieces = term.match(PIECES);
  const isWord = piece => WORD.test(piece) && !UNSPACED_SCRIPT.test(piece);
  const gap = index => (isWord(pieces[index - 1]) && isWord(pieces[index]) ? "\\s+" : "\\s*");
  const body = pieces.map((piece, index) => (index ? gap(index) : "") + Array.from(piece, characterPattern).join(""));
  const before = isWord(pieces[0]) ? (whole ? WORD_START : NO_LETTER_BEFORE) : "";
  const after = whole && isWord(Array.from(term).pop()) ? WORD_END : "";
  const [bare, inText] = [body.join(""), before + body.join("") + after];
  const inId = whole ? inText : `${inText}|${bare}${/\d/.test(term) ? "" : "$"}`;
  return { text: new RegExp(inText, "giu"), id: new RegExp(inId, "giu") };
}

class Search {
  constructor(query) {
    const plain = query.normalize().replace(/[‘’]/g, "'").replace(/[“”„]/g, '"');
    this.terms = Array.from(plain.matchAll(/"([^"]*)("?)|\S+/g))
      .map(([bare, phrase, closed]) => [(phrase ?? bare).trim(), Boolean(closed)])
      .filter(([term]) => term)
      .map(([term, whole]) => termPatterns(term, whole));
  }

  /** Whether each term is in the id or in one of these texts. */
  finds(id, texts) {
    const has = (text, pattern) => text && text.search(pattern) >= 0;
    return this.terms.every(term => has(id, term.id) || texts.some(text => has(text, term.text)));
  }

  marks(text, kind = "text") {
    return this.terms.flatMap(term => {
      let [units, end] = [0, 0];
      return Array.from(text.matchAll(term[kind]), match => {
        const start = end + Array.from(text.slice(units, match.index)).length;
        [units, end] = [match.index + match[0].length, start + Array.from(match[0]).length];
        return { start, end, classes: ["match"] };
      });
    });
  }

  /** A paragraph of someone's text, with the matches marked. */
  paragraph(text) {
    return withAttributes(element("p.text", this.nodes(text)), { dir: "auto" });
  }

  nodes(text, kind) {
    return new MarkedText(text, this.marks(text, kind)).nodes();
  }
}
