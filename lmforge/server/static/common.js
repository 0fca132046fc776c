// What both pages share. Text from a user or a document is only ever set as text, never as HTML.

export const $ = (id) => document.getElementById(id);

/** A fault to show to the user, as a label: a pair of Cantonese and English. */
export class Problem extends Error {
  constructor(cantonese, english) {
    super(english);
    this.label = [cantonese, english];
  }
}

export const UNREACHABLE = new Problem(
  "連唔到伺服器，或者佢太忙。請再試。",
  "The server is busy or cannot be reached. Please try again.",
);

export function makeElement(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export function setLabel(element, [cantonese, english]) {
  element.replaceChildren(`${cantonese} `, makeElement("span", { lang: "en" }, english));
}

/** Show an error, or with none, take the last one away. */
export function showProblem(error) {
  $("problem").hidden = !error;
  if (error) setLabel($("problem"), error.label ?? ["出咗問題。", error.message]);
}

/** Return the server's answer to a GET, or to a POST of a form or an object. */
export async function call(path, body) {
  let options = {};
  if (body instanceof FormData) {
    options = { method: "POST", body };
  } else if (body) {
    const headers = { "Content-Type": "application/json" };
    options = { method: "POST", headers, body: JSON.stringify(body) };
  }
  const response = await fetch(path, options).catch(() => {
    throw UNREACHABLE;
  });
  const answer = await response.json().catch(() => null);
  if (response.ok) return answer;
  if (response.status === 401) location.reload(); // which asks for the token
  if (response.status === 503 || !answer?.error) throw UNREACHABLE;
  throw new Problem("處理唔到，原因如下。", `That did not work: ${answer.error.message}.`);
}

/** Show whether the microphone is on, and its level from 0 to 1. */
export function showDial(isListening, level = 0) {
  $("dial").classList.toggle("listening", isListening);
  $("microphone").setAttribute("aria-pressed", isListening);
  $("level").style.setProperty("--level", level);
  $("level").setAttribute("aria-valuenow", level.toFixed(2));
}
