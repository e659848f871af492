// What the chat takes as a document.

const ROOM_FOR_QUESTIONS = 1000;
const MOST_BYTES_A_CHARACTER = 4;
const UTF_16 = /^(ÿþ|þÿ)/;
const NOT_TEXT = /^\s*(%PDF-|\{\\rtf)|\0/;

function tooLong(name) {
  return new Error(`${name} is too long. The server takes ${count(data.limit)} characters with the conversation, `
    + "and counts a line break or a quotation mark as two.");
}

/** The text, if the server would take it. It counts the code points of the JSON. */
function checked(text, name) {
  if (!text.trim()) throw new Error(`${name} is empty.`);
  if (JSON.stringify(text).replace(/[\u{10000}-\u{10ffff}]/gu, " ").length + ROOM_FOR_QUESTIONS > data.limit) {
    throw tooLong(name);
  }
  return text;
}

async function textOf(file) {
  const start = new TextDecoder("latin1").decode(await file.slice(0, 1024).arrayBuffer());
  if (NOT_TEXT.test(start) && !UTF_16.test(start)) {
    throw new Error(`Only plain text is read, and ${file.name} is another kind of file. Copy its text and paste it.`);
  }
  if (file.size > MOST_BYTES_A_CHARACTER * data.limit) throw tooLong(file.name);
  const bytes = await file.arrayBuffer();
  const text = unlessRefused(() => new TextDecoder("utf-8", { fatal: true }).decode(bytes));
  if (text === null) throw new Error(`${file.name} is not UTF-8 text. Save it as UTF-8, or paste its text.`);
  return checked(text.replace(/\r\n?/g, "\n"), file.name); // the editor has only this kind of line break
}
