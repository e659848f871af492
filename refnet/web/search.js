// A search: every term must occur. A bare term starts a word, and one in quotation marks is whole words in a row.

const LETTER = "[\\p{L}\\p{N}\\p{M}]";
const WORD = new RegExp(`^${LETTER}+$`, "u");
// Prepared data has "do n't" and "well - known", so a term is cut where the tokeniser may have put a space.
const PIECES = new RegExp(`n't|(?:(?!n't)${LETTER})+|\\S`, "giu");
const UNSPACED_SCRIPT = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}]/u;

function characterPattern(character) {
  if (character === "'") return "['‘’]";
  if (character === '"') return '["“”]';
  const decomposed = character.normalize("NFD");
  return decomposed === character ? character.replace(/[$()*+./?[\\\]^{|}]/, "\\$&") : `(?:${character}|${decomposed})`;
}

function termPattern(term, whole) {
  const pieces = term.match(PIECES);
  const isWord = piece => WORD.test(piece) && !UNSPACED_SCRIPT.test(piece);
  const gap = index => (isWord(pieces[index - 1]) && isWord(pieces[index]) ? "\\s+" : "\\s*");
  const body = pieces.map((piece, index) => (index ? gap(index) : "") + Array.from(piece, characterPattern).join(""));
  const before = isWord(pieces[0]) ? `(?<!${LETTER})` : "";
  const after = whole && isWord(Array.from(term).pop()) ? `(?!${LETTER})` : "";
  return new RegExp(before + body.join("") + after, "giu");
}

class Search {
  constructor(query) {
    const plain = query.normalize().replace(/[‘’]/g, "'").replace(/[“”„]/g, '"');
    this.patterns = Array.from(plain.matchAll(/"([^"]*)("?)|\S+/g))
      .map(([bare, phrase, closed]) => [(phrase ?? bare).trim(), Boolean(closed)])
      .filter(([term]) => term)
      .map(([term, whole]) => termPattern(term, whole));
  }

  /** Whether each term is in one of these texts. */
  finds(texts) {
    return this.patterns.every(pattern => texts.some(text => text && text.search(pattern) >= 0));
  }

  marks(text) {
    return this.patterns.flatMap(pattern => {
      let [units, end] = [0, 0];
      return Array.from(text.matchAll(pattern), match => {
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

  nodes(text) {
    return new MarkedText(text, this.marks(text)).nodes();
  }
}
