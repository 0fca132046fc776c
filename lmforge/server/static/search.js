// The search page: a query by voice, keyboard or file; then its alternatives and results.

import { $, Problem, call, makeElement, setLabel, showDial, showProblem } from "./common.js";
import { listen } from "./listen.js";
import { requireSecurePage } from "./microphone.js";

const MIN_CONFIDENCE = 0.8; // under it, the alternatives are laid open
const HAN = /\p{Script=Han}/u;

const LABELS = {
  ready: ["撳一下，再講你想搵嘅嘢", "Press, then say your search"],
  textOnly: ["呢個伺服器只收文字", "This server takes only typed queries"],
  opening: ["開緊咪高峰…", "Opening the microphone…"],
  listening: ["請講", "Speak now"],
  working: ["辨識緊…", "Recognising…"],
  answered: ["你搵嘅係", "You searched for"],
  doubtful: ["你係咪想搵…", "Did you mean…"],
  others: ["其他可能", "Other possibilities"],
  noResults: ["搵唔到相關結果。", "Nothing was found."],
  noDocuments: ["呢個伺服器冇文件可以搜尋。", "This server was given no documents to search."],
};
const PLACEHOLDERS = {
  jyutping: "文字或粵拼 Text or Jyutping",
  pinyin: "文字或拼音 Text or Pinyin",
};
const UNHEARD = new Problem("聽唔到你講嘢，請再試。", "No speech was heard. Please try again.");

let server; // its /v1/status
let cancel = new AbortController(); // of the latest query, which the next one abandons
let stop = null; // of the microphone, while it is on

async function refreshStatus() {
  server = await call("/v1/status");
  $("storing").hidden = !server.stores_searches;
  $("not-storing").hidden = server.stores_searches;
  $("to-record").hidden = !server.stores_recordings;
  $("upload").hidden = !server.speech;
  $("microphone").disabled = !server.speech;
  $("typed").placeholder = PLACEHOLDERS[server.romanization] ?? "打字 Type";
}

/** Run one query. `recognize` takes its abort signal, and returns its alternatives or null. */
async function ask(recognize) {
  cancel.abort();
  cancel = new AbortController();
  const { signal } = cancel;
  clearAnswer();
  try {
    const answer = await recognize(signal);
    if (signal.aborted) return;
    if (!answer.alternatives?.length) throw UNHEARD;
    await showAnswer(answer, signal);
    if (answer.doubt && !$("no-results").hidden) throw answer.doubt;
  } catch (error) {
    if (signal.aborted) return;
    if ($("query").classList.contains("partial")) clearAnswer();
    showProblem(error);
  }
}

async function recognizeSpeech(signal) {
  const own = new AbortController();
  stop = own;
  setLabel($("status"), LABELS.opening);
  refreshStatus().catch(() => {}); // it may have been restarted with a store
  try {
    return await listen({
      stop: own.signal,
      cancel: signal,
      onLevel(level) {
        if (!$("dial").classList.contains("listening")) setLabel($("status"), LABELS.listening);
        showDial(true, level);
      },
      onPartial: (text) => ($("query").textContent = text),
      onStop() {
        showDial(false);
        setLabel($("status"), LABELS.working);
      },
    });
  } finally {
    if (stop === own) stop = null;
    showDial(false);
  }
}

/** Letters may be syllables or may be meant as they are, so both are offered. */
async function recognizeTyping(text) {
  const asTyped = { text, confidence: 1 };
  if (!server.romanization || HAN.test(text)) return { alternatives: [asTyped] };
  try {
    const { alternatives, text: best } = await call("/v1/syllables", { text });
    const others = alternatives.filter((each) => each.text.toLowerCase() !== text.toLowerCase());
    return { alternatives: HAN.test(best) ? [...others, asTyped] : [asTyped, ...others] };
  } catch (doubt) {
    return { alternatives: [asTyped], doubt }; // it may be PS5, or a mistyped syllable
  }
}

async function recognizeFile(file) {
  if (file.size > server.max_upload_bytes) {
    const limit = `${server.max_upload_bytes >> 20} MB`;
    throw new Problem(`檔案太大，上限係 ${limit}。`, `The file is over the limit of ${limit}.`);
  }
  setLabel($("status"), LABELS.working);
  const form = new FormData();
  form.set("file", file);
  form.set("response_format", "verbose_json");
  return call("/v1/audio/transcriptions", form);
}

function clearAnswer() {
  showProblem(null);
  setLabel($("status"), server.speech ? LABELS.ready : LABELS.textOnly);
  $("query").textContent = "";
  $("query").classList.add("partial");
  $("alternatives").hidden = true;
  $("no-results").hidden = true;
  $("results").replaceChildren();
}

async function showAnswer({ alternatives, id }, signal) {
  const panel = $("alternatives");
  const isDoubtful = alternatives[0].confidence < MIN_CONFIDENCE;
  const reportChoice = (text) => id && call("/v1/choices", { id, text }).catch(() => {});
  const buttons = alternatives.map(({ text }) => {
    const onclick = () => {
      reportChoice(text);
      select(text).catch(showProblem);
    };
    return makeElement("button", { onclick }, ...markDifference(text, alternatives[0].text));
  });
  const select = async (text) => {
    $("query").textContent = text;
    buttons.forEach((button) => button.setAttribute("aria-pressed", button.textContent === text));
    const { results } = await call("/v1/search", { text });
    if (signal.aborted || $("query").textContent !== text) return;
    const items = results.map((result) => makeResult(result, () => reportChoice(text)));
    $("results").replaceChildren(...items);
    $("no-results").hidden = results.length > 0;
    setLabel($("no-results"), server.documents ? LABELS.noResults : LABELS.noDocuments);
  };

  $("page").classList.add("answered");
  $("query").classList.remove("partial");
  setLabel($("status"), LABELS.answered);
  panel.hidden = alternatives.length < 2;
  panel.open = isDoubtful;
  panel.classList.toggle("doubtful", isDoubtful);
  setLabel(panel.querySelector("summary"), isDoubtful ? LABELS.doubtful : LABELS.others);
  panel.querySelector("div").replaceChildren(...buttons);
  await select(alternatives[0].text);
}

/** Return the nodes of a text, with a mark on the stretch where it differs from `best`. */
function markDifference(text, best) {
  const [own, other] = [text, best].map((each) => each.match(/\w+|./gu));
  let head = "";
  let tail = "";
  while (own.length && own[0] === other[0]) {
    head += own.shift();
    other.shift();
  }
  while (own.length && own.at(-1) === other.at(-1)) {
    tail = own.pop() + tail;
    other.pop();
  }
  return head || tail ? [head, makeElement("mark", {}, ...own), tail] : [text];
}

function makeResult({ title, snippet, url }, onclick) {
  const item = makeElement("li", {});
  if (url) {
    const link = makeElement("a", { href: url, target: "_blank", rel: "noreferrer", onclick });
    link.append(title || url);
    item.append(makeElement("cite", {}, link.host), makeElement("h3", {}, link));
  } else if (title) {
    item.append(makeElement("h3", {}, title));
  }
  item.append(makeElement("p", {}, snippet));
  return item;
}

$("microphone").onclick = () => (stop ? stop.abort() : ask(recognizeSpeech));
$("upload").onclick = () => $("file").click();
$("file").onchange = () => {
  const [file] = $("file").files;
  $("file").value = ""; // so that the same file can be chosen again
  if (file) ask(() => recognizeFile(file));
};
$("typing").onsubmit = (event) => {
  event.preventDefault();
  const text = $("typed").value.trim();
  if (text && server) ask(() => recognizeTyping(text));
};
document.onkeydown = ({ key }) => {
  if (key !== "Escape" || !stop) return;
  cancel.abort();
  clearAnswer();
};

try {
  await refreshStatus();
  clearAnswer();
  $(server.speech ? "microphone" : "typed").focus({ focusVisible: false });
  if (server.speech) requireSecurePage();
} catch (error) {
  showProblem(error);
}
