// One spoken query, from the microphone through /v1/stream.

import { Problem, UNREACHABLE } from "./common.js";
import { openMicrophone } from "./microphone.js";

const MAX_SILENT_MILLISECONDS = 8000;
const MAX_ALTERNATIVES = 5;

/**
 * Listen until the first utterance ends, and return its `alternatives`, with its `id` if it was
 * stored. The signal `stop` ends it early. `cancel` abandons it, and then null is returned.
 */
export async function listen({ stop, cancel, onLevel, onPartial, onStop }) {
  const address = new URL("/v1/stream", location);
  address.protocol = location.protocol.replace("http", "ws");
  const unsent = [];
  let socket;
  const send = (...messages) => {
    unsent.push(...messages);
    if (socket?.readyState === WebSocket.OPEN) unsent.splice(0).forEach((m) => socket.send(m));
  };
  const onChunk = (chunk, level) => {
    send(chunk);
    onLevel(level);
  };

  const microphone = await openMicrophone(onChunk, { autoGainControl: true });
  let resolve, reject;
  const promise = new Promise((...settlers) => ([resolve, reject] = settlers));
  let partial = "";
  let isStopped = false;
  const finish = () => {
    if (isStopped) return;
    isStopped = true;
    microphone.close();
    send(JSON.stringify({ eof: 1 }));
    onStop();
  };
  let timer = setTimeout(finish, MAX_SILENT_MILLISECONDS);

  const config = { sample_rate: microphone.sampleRate, max_alternatives: MAX_ALTERNATIVES };
  unsent.unshift(JSON.stringify({ config }));
  socket = new WebSocket(address);
  socket.onopen = () => send();
  socket.onclose = ({ wasClean }) => (wasClean && isStopped ? resolve({}) : reject(UNREACHABLE));
  socket.onmessage = ({ data }) => {
    const reply = JSON.parse(data);
    if (reply.error) {
      reject(new Problem("辨識唔到。", `Recognition failed: ${reply.error}.`));
    } else if (reply.alternatives?.[0].text) {
      resolve(reply);
    } else if (reply.partial && reply.partial !== partial) {
      partial = reply.partial;
      onPartial(partial);
      clearTimeout(timer);
      timer = setTimeout(finish, MAX_SILENT_MILLISECONDS);
    }
  };
  whenAborted(stop, finish);
  whenAborted(cancel, () => resolve(null));

  try {
    return await promise;
  } finally {
    isStopped = true;
    clearTimeout(timer);
    microphone.close();
    socket.onmessage = null;
    socket.close();
  }
}

function whenAborted(signal, action) {
  if (signal.aborted) action();
  else signal.addEventListener("abort", action);
}
