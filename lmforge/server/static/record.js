// The recording page: consent, and then for each prompt: read, listen, and keep or record again.

import { $, Problem, call, setLabel, showDial, showProblem } from "./common.js";
import { encodeWav, openMicrophone, requireSecurePage } from "./microphone.js";

const TAIL_MILLISECONDS = 400; // people press stop before their last syllable has ended

const LABELS = {
  ready: ["撳一下開始錄音", "Press to record"],
  saved: ["儲存咗。撳一下錄下一句", "Saved. Press to record the next one"],
  opening: ["開緊咪高峰…", "Opening the microphone…"],
  listening: ["請講，講完再撳一下", "Speak now, then press again"],
  checking: ["檢查緊…", "Checking…"],
  review: ["聽吓先。唔滿意可以再錄", "Listen. Keep it, or record again"],
  again: ["撳一下再錄過", "Press to record again"],
};
const FAULTS = {
  silent: new Problem(
    "錄唔到你把聲。請行近啲咪高峰再錄。",
    "That take is silent. Move closer to the microphone, and record again.",
  ),
  clipped: new Problem(
    "太大聲，爆咗咪。請離遠少少再錄。",
    "That take is too loud, and is clipped. Move back a little, and record again.",
  ),
  "cut off": new Problem(
    "頭或者尾錄唔齊。見到「請講」先開始，講完先好停。",
    "That take is cut off. Start at “Speak now”, and stop after you finish.",
  ),
};
const NO_FOLDER = new Problem(
  "呢個伺服器未開錄音功能。",
  "Recording is off. To turn it on, start the server with --recordings FOLDER.",
);
const NO_PROMPTS = new Problem(
  "冇搜尋可以讀：每句都要有最少三個人搜尋過。",
  "There are no prompts. Build again from a log with queries that three people typed.",
);

const speaker = getSpeakerCode();
const shown = new Set();
let server; // its /v1/status
let queue = [];
let prompt;
let take = null; // a WAV file that passed the checks
let stopRecording = null;

/** Return a random code that lasts as long as this tab, so that a reload makes no new speaker. */
function getSpeakerCode() {
  const [number] = crypto.getRandomValues(new Uint32Array(1));
  sessionStorage.speaker ??= `s${number.toString(36)}`;
  return sessionStorage.speaker;
}

/** Show a prompt that this speaker has not had, unless a fresh draw holds none. */
async function showNextPrompt(label) {
  if (!queue.length) {
    const { prompts } = await call("/v1/prompts");
    if (!prompts.length) throw NO_PROMPTS;
    const fresh = prompts.filter(({ spoken }) => !shown.has(spoken));
    queue = fresh.length ? fresh : prompts;
  }
  prompt = queue.shift();
  shown.add(prompt.spoken);
  const fold = (text) => text.toLowerCase().replaceAll(" ", "");
  $("prompt").textContent = prompt.written;
  $("spoken").textContent = prompt.spoken;
  $("reading").hidden = fold(prompt.written) === fold(prompt.spoken);
  discardTake();
  setLabel($("status"), label);
}

function discardTake() {
  take = null;
  $("playback").pause();
  $("playback").hidden = true;
  URL.revokeObjectURL($("playback").src);
}

/** Record until the button is pressed again, or the server's limit is near. */
async function recordTake() {
  const chunks = [];
  const onChunk = (chunk, level) => {
    if (!chunks.length) setLabel($("status"), LABELS.listening);
    chunks.push(chunk);
    showDial(true, level);
  };
  setLabel($("status"), LABELS.opening);
  const microphone = await openMicrophone(onChunk, { autoGainControl: false });
  await new Promise((resolve) => {
    stopRecording = resolve;
    setTimeout(resolve, 1000 * (server.max_take_seconds - 2));
  });
  stopRecording = null;
  await new Promise((resolve) => setTimeout(resolve, TAIL_MILLISECONDS));
  microphone.close();
  showDial(false);
  return encodeWav(chunks, microphone.sampleRate);
}

async function recordAndCheck() {
  discardTake();
  try {
    const wav = await recordTake();
    setLabel($("status"), LABELS.checking);
    const form = new FormData();
    form.set("file", wav, "take.wav");
    const { fault } = await call("/v1/recordings/check", form);
    if (fault) throw FAULTS[fault];
    take = wav;
  } finally {
    setLabel($("status"), take ? LABELS.review : LABELS.again);
  }
  $("playback").src = URL.createObjectURL(take);
  $("playback").hidden = false;
  $("playback").play().catch(() => {}); // where that is not allowed, its own button is there
}

/** Store the take. If that fails, it stays on the page, to be sent again. */
async function keepTake() {
  const form = new FormData($("consent"));
  form.set("speaker", speaker);
  form.set("text", prompt.spoken);
  form.set("file", take, "take.wav");
  await call("/v1/recordings", form);
  discardTake();
  $("saved").textContent = Number($("saved").textContent) + 1;
  await showNextPrompt(LABELS.saved);
}

/** Run one step at a time, show its fault if any, and put the focus on what comes next. */
async function runStep(step) {
  if ($("skip").disabled) return;
  showProblem(null);
  $("skip").disabled = true;
  $("keep").disabled = true;
  await step().catch(showProblem);
  $("skip").disabled = false;
  $("keep").disabled = !take;
  $(take ? "keep" : "microphone").focus();
}

$("consent").onsubmit = (event) => {
  event.preventDefault();
  runStep(async () => {
    await showNextPrompt(LABELS.ready);
    $("speaker").textContent = speaker;
    $("consent").hidden = true;
    $("session").hidden = false;
    $("tally").hidden = false;
  });
};
$("microphone").onclick = () => (stopRecording ? stopRecording() : runStep(recordAndCheck));
$("keep").onclick = () => runStep(keepTake);
$("skip").onclick = () => runStep(() => showNextPrompt(LABELS.ready));

try {
  server = await call("/v1/status");
  if (!server.stores_recordings) throw NO_FOLDER;
  if (!server.prompts) throw NO_PROMPTS;
  requireSecurePage();
  $("consent").hidden = false;
} catch (error) {
  showProblem(error);
}
