// The chat's document: shown with an answer's marks, or in the editor.

const [editor, viewer] = ["editor", "document"].map(byId);

function windowMarks([start, end]) {
  return [
    { start: 0, end: start, classes: ["unread"] },
    { start, end, classes: ["read"] },
    { start: end, end: Infinity, classes: ["unread"] },
  ];
}

/** Lights up an answer's quotes and window. `followed` is the number of a quote to go to. */
function lightUp({ quotes, window: read }, followed) {
  const marks = [...sourceMarks(quotes, followed), ...(read ? windowMarks(read) : [])];
  fill(viewer, new MarkedText(talk.background, marks).nodes());
  if (followed) revealSource(viewer);
  else scrollWithin(viewer, quotes.length ? ".quoted" : ".read");
}

/** The first text has nothing to go back to, so it needs neither Save nor Cancel. */
function showDocumentControls() {
  const editing = talk.draft !== null;
  editor.hidden = !editing;
  viewer.hidden = byId("edit").hidden = editing;
  byId("save").hidden = byId("cancel").hidden = !editing || !talk.background;
  byId("open").hidden = !byId("save").hidden;
  byId("sample").hidden = Boolean(talk.background || talk.draft);
  fill(byId("name"), talk.name).title = talk.name;
}

/** Shows the talk's document from its top. */
function showDocument() {
  showDocumentControls();
  editor.value = talk.draft ?? "";
  fill(viewer, talk.background).scrollTop = 0;
}

/** Where in the text the first whole line on show starts. */
function firstPlaceShown() {
  const { left, top } = viewer.getBoundingClientRect();
  const caret = document.caretPositionFromPoint?.(left + 4, Math.max(top, 0) + 30);
  if (!viewer.scrollTop || !viewer.contains(caret?.offsetNode ?? null)) return 0;
  const before = new Range();
  before.setStart(viewer, 0);
  before.setEnd(caret.offsetNode, caret.offset);
  return String(before).length;
}

function startEditing() {
  const [place, scrolled] = [firstPlaceShown(), viewer.scrollTop];
  editor.value = talk.draft = talk.background;
  showDocumentControls();
  editor.setSelectionRange(place, place);
  editor.focus({ preventScroll: true });
  editor.scrollTop = scrolled;
  remember();
}

/** Goes back to showing the talk's document, at the editor's place. */
function stopEditing() {
  const scrolled = editor.scrollTop;
  talk.draft = null;
  showDocumentControls();
  viewer.scrollTop = scrolled;
  remember();
}

editor.oninput = () => {
  talk.draft = editor.value;
  showDocumentControls();
  remember();
};
