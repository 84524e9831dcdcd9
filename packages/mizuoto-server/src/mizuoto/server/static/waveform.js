// A recording drawn as bars, which is also the slider that moves through it.

import { element } from "./dom.js";

const BAR = 3;
const PITCH = 5;
const KEY_STEPS = { ArrowLeft: -2, ArrowDown: -2, ArrowRight: 2, ArrowUp: 2, Home: -Infinity, End: Infinity };

export class Waveform {
  node = element("canvas", { role: "slider", tabIndex: 0, "aria-valuemin": "0" });
  #recording;
  #player;
  #expected;

  /** `expected` is a guess at the length in seconds, so that the bars fill in from the left and do not shift. */
  constructor(recording, player, expected) {
    this.#recording = recording;
    this.#player = player;
    this.#expected = expected;
    const seek = (event) => player.seek((event.offsetX / this.node.clientWidth) * this.#span);
    this.node.onclick = seek;
    this.node.onpointermove = (event) => event.buttons === 1 && event.pointerType === "mouse" && seek(event);
    this.node.onkeydown = (event) => {
      if (!(event.key in KEY_STEPS)) return;
      event.preventDefault();
      player.seek(player.seconds + KEY_STEPS[event.key]);
    };
    new ResizeObserver(() => this.draw()).observe(this.node);
  }

  get #span() {
    const { seconds, complete } = this.#recording;
    return (complete ? seconds : Math.max(seconds, this.#expected)) || 1;
  }

  draw() {
    const { clientWidth: width, clientHeight: height } = this.node;
    const { seconds } = this.#recording;
    const played = this.#player.seconds;
    Object.assign(this.node, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    Object.assign(this.node, { ariaValueMax: seconds.toFixed(1), ariaValueNow: played.toFixed(1) });
    const pen = this.node.getContext("2d");
    const style = getComputedStyle(this.node);
    const [heard, unheard, unmade] = ["--accent", "--wave", "--line"].map((name) => style.getPropertyValue(name));
    const count = Math.floor((width + PITCH - BAR) / PITCH);
    const each = this.#span / count;
    const levels = Array.from({ length: count }, (_, index) =>
      index * each < seconds ? this.#recording.level(index * each, (index + 1) * each) : 0,
    );
    const tallest = Math.max(...levels, 0.05);
    pen.scale(devicePixelRatio, devicePixelRatio);
    levels.forEach((level, index) => {
      const tall = Math.max(BAR, height * (level / tallest) ** 0.8);
      pen.fillStyle = index * each < played ? heard : index * each < seconds ? unheard : unmade;
      pen.beginPath();
      pen.roundRect(index * PITCH, (height - tall) / 2, BAR, tall, BAR / 2);
      pen.fill();
    });
  }
}
