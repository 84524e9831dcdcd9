// A WAV file of 16-bit mono samples that is still arriving.

const PEAK_SAMPLES = 128;

export class Recording {
  rate = 0;
  length = 0;
  complete = false;
  #header = null;
  #samples = new Int16Array(1 << 16);
  #peaks = [];
  loudest = 0;

  get seconds() {
    return this.rate ? this.length / this.rate : 0;
  }

  /** The server sends the whole header with the first samples, and never half a sample. */
  append(base64) {
    const text = atob(base64);
    const bytes = new Uint8Array(text.length);
    for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
    const fresh = new Int16Array(bytes.buffer, this.#header ? 0 : this.#readHeader(bytes));
    if (this.length + fresh.length > this.#samples.length) {
      const larger = new Int16Array(Math.ceil(1.5 * (this.length + fresh.length)));
      larger.set(this.#samples);
      this.#samples = larger;
    }
    this.#samples.set(fresh, this.length);
    for (const sample of fresh) {
      const slot = Math.floor(this.length++ / PEAK_SAMPLES);
      this.#peaks[slot] = Math.max(this.#peaks[slot] ?? 0, Math.abs(sample));
      this.loudest = Math.max(this.loudest, this.#peaks[slot]);
    }
  }

  floats(start, count) {
    return Float32Array.from(this.#samples.subarray(start, start + count), (sample) => sample / 32768);
  }

  /** The mean of the peaks between two times, from 0 to 1. */
  level(from, to) {
    const [first, last] = [from, to].map((seconds) => Math.floor((seconds * this.rate) / PEAK_SAMPLES));
    const step = Math.ceil((last - first + 1) / 64);
    let sum = 0;
    let count = 0;
    for (let slot = first; slot <= last; slot += step, count++) sum += this.#peaks[slot] ?? 0;
    return sum / count / (this.loudest || 1);
  }

  /** With the server's header, which holds the licence's tags, and the true length in it. */
  file() {
    const header = new DataView(this.#header.slice().buffer);
    header.setUint32(4, header.byteLength - 8 + 2 * this.length, true);
    header.setUint32(header.byteLength - 4, 2 * this.length, true);
    return new Blob([header, this.#samples.subarray(0, this.length)], { type: "audio/wav" });
  }

  #readHeader(bytes) {
    const view = new DataView(bytes.buffer);
    let at = 12;
    while (String.fromCharCode(...bytes.subarray(at, at + 4)) !== "data") {
      const size = view.getUint32(at + 4, true);
      at += 8 + size + (size % 2);
    }
    this.rate = view.getUint32(24, true);
    this.#header = bytes.slice(0, at + 8);
    return at + 8;
  }
}
