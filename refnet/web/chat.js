// The chat: a document, the turns about it, and the selected answer's quotes lit up in it.

const STORAGE_KEY = "refnet-chat";
const MAX_FILE_BYTES = 20e6;
const [editor, viewer, log, question] = ["editor", "document", "turns", "question"].map(byId);

// A turn is {asked, answer}. Another document, or a new start, makes a new object of this.
let talk = remembered() ?? { background: "", turns: [] };

function remembered() {
  try {
    return JSON.parse(sessionStorage.getItem(STORAGE_KEY));
  } catch {
    return null; // the browser allows no storage
  }
}

/** Keeps the talk for a reload of this tab. */
function remember() {
  try {
    sessionStorage.removeItem(STORAGE_KEY); // if the new state does not fit, an older one would mislead
    sessionStorage.setItem(STORAGE_KEY, JSON.stringify(talk));
  } catch {
    // The talk goes on, and only a reload loses it.
  }
}

function showError(message) {
  fill(byId("error"), message);
}

function setEditing(editing) {
  editor.hidden = !editing;
  viewer.hidden = byId("edit").hidden = editing;
}

function windowMarks([start, end]) {
  return [
    { start: 0, end: start, classes: ["unread"] },
    { start, end, classes: ["read"] },
    { start: end, end: Infinity, classes: ["unread"] },
  ];
}

/** Lights up a turn's quotes and window in the document. `followed` is the number of a quote to go to. */
function select(index, followed) {
  const { quotes, window: read } = talk.turns[index].answer;
  const marks = [...sourceMarks(quotes, followed), ...(read ? windowMarks(read) : [])];
  setEditing(false);
  fill(viewer, new MarkedText(talk.background, marks).nodes());
  log.querySelectorAll(".answer").forEach((node, each) => node.classList.toggle("selected", each === index));
  if (followed) revealSource(viewer);
  else scrollWithin(viewer, quotes.length ? ".quoted" : ".read");
}

function answerText({ text, quotes }, index) {
  const marked = new MarkedText(text);
  return marked.around(quotes.map((quote, each) => ({
    start: quote.position,
    end: quote.position + Array.from(quote.text).length,
    node: quoteElement(each + 1, quote.text, number => select(index, number)),
  })));
}

function appendTurn({ asked, answer }, index) {
  const paragraph = (name, content) => withAttributes(element(name, content), { dir: "auto" });
  const needed = answer.answerable ? [] : [["needed", data.minConfidence.toFixed(2)]];
  const partly = answer.window && data.readsBackground && windowNotice(answer.window, data.windowTokens);
  log.append(paragraph("p.text.asked", asked), element(
    "div.answer",
    paragraph("p.text", answer.answerable ? answerText(answer, index) : declined()),
    figures([["confidence", answer.confidence.toFixed(2)], ...needed]),
    partly && notice([partly, " ", button("Show it", () => select(index))]),
  ));
  log.scrollTop = log.scrollHeight;
}

function showTalk() {
  fill(log);
  showError("");
  talk.turns.forEach(appendTurn);
  if (talk.turns.length) select(talk.turns.length - 1);
  else setEditing(true);
}

function startAgain() {
  talk = { background: editor.value, turns: [] };
  remember();
  showTalk();
}

/** The model reads its own answers as tokens, and a declined turn leaves only its question. */
function contextOf(turns) {
  return turns.flatMap(({ asked, answer }) => (answer.answerable ? [asked, answer.response] : [asked]));
}

async function respond({ background, turns }, asked) {
  const body = JSON.stringify({ background, context: [...contextOf(turns), asked] });
  const reply = await fetch("respond", { method: "POST", headers: { "Content-Type": "application/json" }, body })
    .catch(() => Promise.reject(new Error("The server cannot be reached. Is it still running?")));
  const answer = await reply.json().catch(() => ({ error: "its reply is not JSON" }));
  if (!reply.ok || answer.error) throw new Error(`The server answered ${reply.status}: ${answer.error}`);
  return answer;
}

/** A turn that fails stays in its box, to be sent again. */
async function send() {
  const [asking, typed] = [talk, question.value];
  if (!typed.trim()) return;
  if (!talk.background.trim()) throw new Error("Paste or open a document first.");
  const turn = { asked: typed.trim(), answer: await respond(asking, typed.trim()) };
  if (talk !== asking) return;
  appendTurn(turn, talk.turns.push(turn) - 1);
  select(talk.turns.length - 1);
  remember();
  if (question.value === typed) question.value = "";
}

async function textOf(file) {
  if (file.size > MAX_FILE_BYTES) throw new Error(`${file.name} is larger than ${MAX_FILE_BYTES / 1e6} MB.`);
  const bytes = new Uint8Array(await file.arrayBuffer());
  try {
    if (!bytes.includes(0)) return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    // It gets the same message as a file with zero bytes.
  }
  throw new Error(`${file.name} is not UTF-8 text: save it as UTF-8, or paste its text.`);
}

async function openFile() {
  const [file] = byId("file").files;
  byId("file").value = ""; // so that the same file can be chosen again
  editor.value = await textOf(file);
  startAgain();
  question.focus();
}

/** Runs a task with a button disabled, and shows why it failed. */
async function attempt(task, control) {
  showError("");
  control.disabled = true;
  await task().catch(error => showError(error.message));
  control.disabled = false;
}

byId("ask").onsubmit = event => {
  event.preventDefault();
  attempt(send, byId("send"));
  question.focus();
};
byId("open").onclick = () => byId("file").click();
byId("file").onchange = () => attempt(openFile, byId("open"));
byId("edit").onclick = () => {
  setEditing(true);
  editor.focus();
};
byId("restart").onclick = editor.oninput = startAgain;

const reach = data.readsBackground ? `up to ${counted(data.windowTokens, "token")}` : "none";
fill(byId("about"), `${data.model} · reads ${reach} of the document · changing it starts a new conversation`);
editor.value = talk.background;
showTalk();
