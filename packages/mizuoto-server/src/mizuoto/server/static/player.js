// Plays a recording while it grows, without gaps between its pieces. One plays at a time.

const PIECE_SECONDS = 5;
const LEAD_SECONDS = 0.05;
const contexts = new Map();
let current = null;

/** At the recording's own rate: pieces that are resampled one by one click where they meet. */
function contextAt(rate) {
  if (navigator.audioSession) navigator.audioSession.type = "playback"; // or an iPhone's silent switch mutes it
  if (!contexts.has(rate)) contexts.set(rate, new AudioContext({ sampleRate: rate }));
  contexts.get(rate).resume();
  return contexts.get(rate);
}

export class Player {
  #recording;
  #rate;
  #onChange;
  #context = null;
  #pieces = [];
  #next = 0;

  constructor(recording, rate, onChange) {
    this.#recording = recording;
    this.#rate = rate;
    this.#onChange = onChange;
  }

  get playing() {
    return current === this;
  }

  get seconds() {
    const [piece] = this.#pieces;
    if (!piece) return this.#next / this.#rate;
    return Math.min(piece.from + Math.max(0, this.#context.currentTime - piece.at), this.#recording.seconds);
  }

  /** Browsers allow sound only if this is first called from a click or a key. */
  play() {
    current?.pause();
    current = this;
    this.#context = contextAt(this.#rate);
    this.feed();
    this.#onChange();
  }

  pause() {
    if (this.playing) current = null;
    this.seek(this.seconds);
  }

  seek(seconds) {
    for (const { source } of this.#pieces.splice(0)) Object.assign(source, { onended: null }).stop();
    this.#next = Math.max(0, Math.min(Math.round(seconds * this.#rate), this.#recording.length));
    this.feed();
    this.#onChange();
  }

  /** Call it when the recording has grown or ended. */
  feed() {
    if (!this.playing) return;
    const ahead = () => this.#next / this.#rate - this.seconds;
    while (this.#next < this.#recording.length && ahead() < 2 * PIECE_SECONDS) this.#schedule();
    if (!this.#pieces.length && this.#recording.complete) {
      current = null;
      this.seek(0);
    }
  }

  #schedule() {
    const context = this.#context;
    const count = Math.min(this.#recording.length - this.#next, PIECE_SECONDS * this.#rate);
    const buffer = context.createBuffer(1, count, this.#rate);
    buffer.copyToChannel(this.#recording.floats(this.#next, count), 0);
    const source = new AudioBufferSourceNode(context, { buffer });
    const follows = this.#pieces.at(-1)?.until ?? 0;
    const start = follows > context.currentTime ? follows : context.currentTime + LEAD_SECONDS;
    const at = Math.round(start * this.#rate) / this.#rate;
    source.onended = () => {
      this.#pieces.shift();
      this.feed();
    };
    source.connect(context.destination);
    source.start(at);
    this.#pieces.push({ source, at, until: at + buffer.duration, from: this.#next / this.#rate });
    this.#next += count;
  }
}
