// Who speaks: the model's own voice, a preset, a saved voice, or clips to clone.

import { call } from "./api.js";
import { ask, element, fill, help, icon, iconButton, note, option } from "./dom.js";
import { say, size } from "./locale.js";

const asDataUrl = (file) =>
  new Promise((resolve, reject) => {
    const reader = Object.assign(new FileReader(), {
      onload: () => resolve(reader.result),
      onerror: () => reject(reader.error),
    });
    reader.readAsDataURL(file);
  });

export class Voices {
  #node;
  #mostBytes;
  #model;
  #saved = [];
  #chosen = "";
  #clips = [];
  #newName = "";

  constructor(node, mostBytes) {
    this.#node = node;
    this.#mostBytes = mostBytes;
  }

  async load() {
    const { voices } = await call("GET", "v1/audio/voices");
    this.#saved = voices.filter((voice) => voice.type === "audio_sample" || voice.type === "prompt");
  }

  get name() {
    return this.#usableClips.map((clip) => clip.file.name).join(", ") || this.#chosen;
  }

  get #usableClips() {
    return this.#clips.slice(0, this.#model.reference?.max_count ?? 0);
  }

  request() {
    const clips = this.#usableClips;
    if (!clips.length) return { voice: this.#chosen };
    return { ref_audio: clips.map((clip) => clip.data), ref_text: clips.map((clip) => clip.transcript) };
  }

  show(model = this.#model, problem = null) {
    this.#model = model;
    const needs = { audio_sample: "clone", prompt: "voice_design" };
    const saved = this.#saved
      .filter((voice) => model.capabilities.includes(needs[voice.type]))
      .map((voice) => voice.id);
    if (![...model.speakers, ...saved].includes(this.#chosen)) this.#chosen = "";
    const clips = this.#usableClips;
    this.#node.hidden = !(model.speakers.length > 1 || saved.length || model.reference);
    fill(
      this.#node,
      element("label", { class: "heading", for: "voice" }, say("voice")),
      this.#chooser(saved, clips.length > 0),
      clips.map((clip) => this.#clip(clip)),
      clips.length < (model.reference?.max_count ?? 0) && this.#dropZone(clips.length > 0),
      clips.length > 0 && this.#saving(),
      problem && note("bad", problem),
    );
  }

  #chooser(saved, hasClips) {
    if (hasClips) return element("select", { id: "voice", disabled: true }, option("", say("fromClip")));
    const group = (key, names) =>
      names.length > 0 &&
      element(
        "optgroup",
        { label: say(key) },
        names.map((name) => option(name, name)),
      );
    const select = element(
      "select",
      { id: "voice" },
      option("", say("ownVoice")),
      group("presets", this.#model.speakers),
      group("saved", saved),
    );
    const remove = iconButton("close", say("deleteVoice"), () => this.#attempt(() => this.#delete()));
    select.value = this.#chosen;
    select.onchange = () => {
      this.#chosen = select.value;
      remove.hidden = !saved.includes(this.#chosen);
    };
    select.onchange();
    return element("div", { class: "row" }, select, remove);
  }

  #dropZone(hasClips) {
    const { min_seconds, max_seconds, max_count } = this.#model.reference;
    const input = element("input", { id: "clip", type: "file", accept: "audio/*,.webm,.m4a", multiple: max_count > 1 });
    const zone = element(
      "label",
      { class: "drop" },
      element("span", { class: "row" }, icon("upload"), say(hasClips ? "anotherClip" : "chooseClip")),
      element("span", { class: "help" }, say("clipLength", min_seconds, max_seconds)),
      input,
    );
    input.ondragenter = input.ondragleave = (event) => zone.classList.toggle("over", event.type === "dragenter");
    input.onchange = () => this.#attempt(() => this.#add([...input.files].slice(0, max_count - this.#clips.length)));
    return zone;
  }

  #clip(clip) {
    const remove = () => {
      this.#clips = this.#clips.filter((other) => other !== clip);
      this.show();
    };
    const label = say("transcript");
    const transcript = element("textarea", {
      rows: 2,
      dir: "auto",
      value: clip.transcript,
      placeholder: label,
      "aria-label": label,
    });
    transcript.oninput = () => (clip.transcript = transcript.value);
    const name = element("span", { class: "clip-name" }, clip.file.name);
    return [
      element(
        "div",
        { class: "row" },
        name,
        help(size(clip.file.size)),
        iconButton("close", say("removeClip"), remove),
      ),
      transcript,
    ];
  }

  #saving() {
    const label = say("voiceName");
    const name = element("input", {
      value: this.#newName,
      required: true,
      maxLength: 64,
      placeholder: label,
      "aria-label": label,
    });
    name.oninput = () => (this.#newName = name.value);
    const save = element("button", { class: "button" }, say("save"));
    const onsubmit = (event) => {
      event.preventDefault();
      save.disabled = true;
      this.#attempt(() => this.#save());
    };
    return element("form", { class: "row", onsubmit }, name, save);
  }

  async #attempt(action) {
    const problem = await action().catch((error) => error.message);
    this.show(this.#model, problem);
  }

  async #add(files) {
    const total = [...files, ...this.#clips.map((clip) => clip.file)].reduce((sum, file) => sum + file.size, 0);
    if (total > this.#mostBytes) throw new Error(say("clipTooLarge", size(this.#mostBytes)));
    for (const file of files) this.#clips.push({ file, data: await asDataUrl(file), transcript: "" });
  }

  async #save() {
    const voice = await call("POST", "v1/audio/voices", { name: this.#newName.trim(), ...this.request() });
    await this.load();
    [this.#chosen, this.#clips, this.#newName] = [voice.id, [], ""];
  }

  async #delete() {
    const name = this.#chosen;
    if (
      await ask({
        title: say("deleteTitle", name),
        content: help(say("deleteHelp")),
        confirm: say("delete"),
        cancel: say("cancel"),
      })
    ) {
      await call("DELETE", `v1/audio/voices/${encodeURIComponent(name)}`);
      await this.load();
    }
  }
}
