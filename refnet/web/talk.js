// The chat's state, and how it outlives a reload of its tab.

const [TALK_KEY, TYPED_KEY] = ["refnet-talk", "refnet-typed"];

/**
 * `draft` is the editor's text, or null while the document is only shown. A turn is {asked, answer, model}.
 * `unanswered` has the questions that were sent and have no answer, and `suggestions` those that a sample offers.
 */
function talkAbout({ background = "", name = "", suggestions = [] }) {
  return { background, name, suggestions, draft: background ? null : "", turns: [], unanswered: [] };
}

/** A task's result, or null if the browser refuses: its storage may be full, or turned off. */
function unlessRefused(task) {
  try {
    return task();
  } catch {
    return null;
  }
}

function stored(key, text) {
  return unlessRefused(() => {
    sessionStorage.removeItem(key); // if the new text does not fit, the old one would mislead
    sessionStorage.setItem(key, text);
    return true;
  });
}

const recalled = key => unlessRefused(() => sessionStorage.getItem(key));
let talk = JSON.parse(recalled(TALK_KEY)) ?? history.state ?? talkAbout({});

/** The tab's storage holds about 5 MB, and its history far more. Where neither will do, leaving the page asks first. */
function remember() {
  const inHistory = () => (history.replaceState(talk, ""), true);
  const kept = stored(TALK_KEY, JSON.stringify(talk)) || unlessRefused(inHistory);
  window.onbeforeunload = kept ? null : event => event.preventDefault();
}

const isEdited = () => talk.draft !== null && talk.draft !== talk.background;

/** Whether the conversation may go, and the document too if that is `replaced`. It asks if that loses anything. */
function mayDiscard(action, replaced = false) {
  const questions = talk.turns.length + talk.unanswered.length;
  const ownText = isEdited() ? talk.draft.trim() : talk.background && talk.background !== data.sample.background;
  const lost = [replaced && ownText && "the present document", questions && "the conversation"].filter(Boolean);
  return !lost.length || confirm(`${action} discards ${lost.join(" and ")}. Go on?`);
}
