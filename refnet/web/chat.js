// The chat: the turns about a document, and what its controls do.

const [log, turns, question] = ["log", "turns", "question"].map(byId);
let waiting = null; // {asked, request}, while the server has a question

const paragraph = (name, content) => withAttributes(element(name, content), { dir: "auto" });

function showModel({ name, credit, suits, confidence, parts, windowTokens }) {
  const reach = parts.background ? `up to ${counted(windowTokens, "token")}` : "none";
  fill(byId("about"), `${name} · uses ${reach} of the document for each answer`);
  fill(byId("credit"), credit);
  const quotes = parts.spans && "Each quote in an answer lights up in the document. Click a quote to go there.";
  fill(byId("advice"), [suits, quotes, confidence].map(text => text && element("p", text)));
}

/** Shows a turn's sources, unless that would end an edit. */
function select(index, followed) {
  if (isEdited()) throw new Error("Save or cancel your changes to the document first.");
  if (talk.draft !== null) stopEditing();
  turns.querySelectorAll(".answer").forEach((node, each) => node.classList.toggle("selected", each === index));
  lightUp(talk.turns[index].answer, followed);
}

function answerText({ text, quotes }, index) {
  return new MarkedText(text).around(quotes.map((quote, each) => ({
    start: quote.position,
    end: quote.position + Array.from(quote.text).length,
    node: quoteElement(each + 1, quote.text, action(number => select(index, number))),
  })));
}

function appendTurn({ asked, answer, model }, index) {
  const partly = answer.window && model.parts.background && windowNotice(answer.window);
  const none = `No answer was found in the ${partly ? "part of the document that was read" : "document"}.`;
  const tooLong = `The question is too long, so its first ${counted(answer.question_unread ?? 0, "token")} went unread.`;
  turns.append(paragraph("p.text.asked", asked), element(
    "div.answer",
    paragraph("p.text", answer.answerable ? answerText(answer, index) : none),
    figures(confidenceFigures(answer.confidence, !answer.answerable && model.minConfidence)),
    answer.question_unread && notice(tooLong),
    partly && notice([partly, " ", button("Show it", action(() => select(index)))]),
  ));
}

function unansweredElement(asked) {
  const state = asked === waiting?.asked
    ? ["Waiting for the answer…", button("Cancel", action(() => waiting.request.abort()))]
    : ["Not answered.", button("Ask again", action(() => ask(asked)))];
  return [paragraph("p.text.asked", asked), element("div.row.unanswered", state)];
}

/** Shows what follows the turns: the questions that have no answer, and those that could be asked. */
function showRest() {
  const asked = [...talk.turns.map(turn => turn.asked), ...talk.unanswered];
  const suggestions = talk.suggestions.filter(text => !asked.includes(text));
  fill(byId("unanswered"), talk.unanswered.map(unansweredElement));
  fill(byId("suggestions"), suggestions.map(text => button(text, action(() => ask(text)))));
  byId("send").ariaDisabled = Boolean(waiting);
  log.scrollTop = asked.length || suggestions.length ? log.scrollHeight : 0;
}

function showTalk() {
  fill(turns);
  talk.turns.forEach(appendTurn);
  if (talk.turns.length && talk.draft === null) select(talk.turns.length - 1);
  showRest();
}

function begin(another) {
  waiting?.request.abort();
  [talk, waiting] = [another, null];
  showTalk();
  remember();
}

function openDocument(given) {
  begin(talkAbout(given));
  showDocument();
}

/** Makes the editor's text the document, and says whether the user agreed. */
function saveEdit() {
  if (isEdited()) {
    const background = checked(talk.draft, "The document");
    if (!mayDiscard("Changing the document")) return false;
    begin({ ...talkAbout({ background, name: talk.name }), draft: background });
    fill(viewer, background);
  }
  if (talk.draft !== null) stopEditing();
  return true;
}

function setTyped(text) {
  question.value = text;
  stored(TYPED_KEY, text);
}

/** The model reads its own answers as tokens, and a declined turn leaves only its question. */
function contextOf({ asked, answer }) {
  return answer.answerable ? [asked, answer.response] : [asked];
}

/** The turn that the server makes of a question. */
async function answered(asked, signal) {
  const body = JSON.stringify({ background: talk.background, context: [...talk.turns.flatMap(contextOf), asked] });
  const headers = { "Content-Type": "application/json" };
  const reply = await fetch("respond", { method: "POST", headers, body, signal })
    .catch(() => Promise.reject(new Error("The server cannot be reached. Is it still running?")));
  const answer = await reply.json().catch(() => ({ error: reply.ok ? "its reply is not JSON" : reply.statusText }));
  if (!reply.ok || answer.error) throw new Error(`The server answered ${reply.status}: ${answer.error}`);
  return { asked, answer, model: JSON.parse(reply.headers.get("RefNet-Model")) ?? data.model };
}

/** A question that fails goes back to the box. If something else is there by then, it stays in the conversation. */
async function ask(asked) {
  if (waiting) throw new Error("Wait for the answer, or cancel it, before you ask again.");
  if (!(talk.draft ?? talk.background).trim()) throw new Error("Paste or open a document first.");
  if (!saveEdit()) return;
  const [asking, request] = [talk, new AbortController()];
  const others = talk.unanswered.filter(text => text !== asked);
  if (question.value.trim() === asked) setTyped("");
  [waiting, talk.unanswered] = [{ asked, request }, [...others, asked]];
  showRest();
  remember();
  const turn = await answered(asked, request.signal).catch(error => ({ error }));
  if (talk !== asking) return;
  waiting = null;
  if (!turn.error || !question.value) talk.unanswered = others;
  if (!turn.error) addTurn(turn);
  else if (!question.value) setTyped(asked);
  showRest();
  remember();
  if (turn.error && !request.signal.aborted) throw turn.error;
}

function addTurn(turn) {
  fill(byId("error"));
  showModel(turn.model);
  appendTurn(turn, talk.turns.push(turn) - 1);
  if (talk.draft === null) select(talk.turns.length - 1);
}

async function openFile() {
  const [file] = byId("file").files;
  byId("file").value = ""; // so that the same file can be chosen again
  const background = await textOf(file);
  if (mayDiscard(`Opening ${file.name}`, true)) openDocument({ background, name: file.name });
}

/** A handler that shows why its task failed, before `place`. If the focused control goes, `heir` takes the focus. */
function action(task, place = byId("ask"), heir = question) {
  const keepFocus = () => {
    if (document.activeElement === document.body || document.activeElement.hidden) heir.focus({ preventScroll: true });
  };
  return async (...given) => {
    fill(byId("error"));
    try {
      const done = task(...given);
      keepFocus();
      await done;
    } catch (error) {
      place.before(byId("error"));
      fill(byId("error"), error.message).scrollIntoView({ block: "nearest" });
    }
  };
}

const inDocument = task => action(task, editor, byId("edit"));
byId("edit").onclick = inDocument(startEditing);
byId("save").onclick = inDocument(saveEdit);
byId("cancel").onclick = inDocument(() => (!isEdited() || confirm("Discard your changes?")) && stopEditing());
byId("open").onclick = () => byId("file").click();
byId("file").onchange = action(openFile, editor, byId("open"));
byId("sample").onclick = () => {
  openDocument(data.sample);
  byId("suggestions").firstChild.focus();
};
byId("restart").onclick = action(() => {
  if (!mayDiscard("Starting again")) return;
  begin({ ...talk, turns: [], unanswered: [] });
  fill(viewer, talk.background);
});
byId("ask").onsubmit = action(event => {
  event.preventDefault();
  return question.value.trim() && ask(question.value.trim());
});
question.oninput = () => stored(TYPED_KEY, question.value);

question.value = recalled(TYPED_KEY) ?? "";
showModel(data.model);
showDocument();
showTalk();
