// The microphone as chunks of PCM, and the reasons why it may not open.

import { Problem, UNREACHABLE } from "./common.js";

const QUIETEST_DECIBELS = -55; // the ends of the level meter
const LOUDEST_DECIBELS = -12;

const INSECURE = new Problem(
  "瀏覽器只准 https 網頁用咪高峰。請用 https 或者 localhost 開呢頁。",
  "Browsers allow the microphone only over https. Open this page with https, or as localhost.",
);
const REFUSED = new Problem(
  "未有權用咪高峰。請撳網址旁邊嘅圖示，准許使用咪高峰，然後再試。",
  "The microphone was refused. Allow it with the icon beside the page's address, and try again.",
);
const MISSING = new Problem(
  "搵唔到咪高峰。請駁好再試。",
  "No microphone was found. Connect one, and try again.",
);
const BUSY = new Problem(
  "開唔到咪高峰，可能有其他程式用緊。",
  "The microphone would not open. Another program may be using it.",
);

/** Throw a Problem if this page can never have the microphone. */
export function requireSecurePage() {
  if (!window.isSecureContext) throw INSECURE;
}

/**
 * Open the microphone, and return its `sampleRate` and a function `close`.
 * `onChunk` gets each Int16Array, with its level from 0 to 1.
 */
export async function openMicrophone(onChunk, { autoGainControl }) {
  requireSecurePage();
  const context = new AudioContext(); // now, since Safari allows it only during a click
  let stream;
  const close = () => {
    stream?.getTracks().forEach((track) => track.stop());
    if (context.state !== "closed") context.close();
    onChunk = () => {};
  };
  try {
    await context.audioWorklet.addModule("/static/capture.js").catch(() => {
      throw UNREACHABLE;
    });
    // The acoustic model was not trained on what the filters for calls leave of speech.
    const audio = { autoGainControl, echoCancellation: false, noiseSuppression: false };
    stream = await navigator.mediaDevices.getUserMedia({ audio });
    const mono = { channelCount: 1, channelCountMode: "explicit" };
    const capture = new AudioWorkletNode(context, "capture", mono);
    capture.port.onmessage = ({ data }) => onChunk(data, measureLevel(data));
    context.createMediaStreamSource(stream).connect(capture).connect(context.destination);
  } catch (error) {
    close();
    if (error instanceof Problem) throw error;
    throw { NotAllowedError: REFUSED, NotFoundError: MISSING }[error.name] ?? BUSY;
  }
  return { sampleRate: context.sampleRate, close };
}

/** Return chunks of mono PCM as a WAV file. */
export function encodeWav(chunks, sampleRate) {
  const size = chunks.reduce((total, chunk) => total + chunk.byteLength, 0);
  const format = [
    Uint16Array.of(1, 1), // PCM, in one channel
    Uint32Array.of(sampleRate, 2 * sampleRate),
    Uint16Array.of(2, 16), // a sample's bytes and bits
  ];
  const header = ["RIFF", Uint32Array.of(36 + size), "WAVEfmt ", Uint32Array.of(16), ...format];
  return new Blob([...header, "data", Uint32Array.of(size), ...chunks], { type: "audio/wav" });
}

function measureLevel(chunk) {
  const power = chunk.reduce((total, sample) => total + sample ** 2, 0) / chunk.length;
  const decibels = 10 * Math.log10(power / 32768 ** 2);
  const level = (decibels - QUIETEST_DECIBELS) / (LOUDEST_DECIBELS - QUIETEST_DECIBELS);
  return Math.max(0, Math.min(1, level));
}
