// An audio worklet that posts the microphone's samples as chunks of 16-bit PCM.

const CHUNK_SECONDS = 0.05;

class Capture extends AudioWorkletProcessor {
  chunk = new Int16Array(Math.round(CHUNK_SECONDS * sampleRate));
  length = 0;

  process([[samples = []]]) {
    for (const sample of samples) {
      this.chunk[this.length++] = 32767 * Math.max(-1, Math.min(1, sample));
      if (this.length === this.chunk.length) {
        this.port.postMessage(this.chunk);
        this.length = 0;
      }
    }
    return true;
  }
}

registerProcessor("capture", Capture);
