// What stands between a model and speaking: its engine, then its licence, then its files.

import { call } from "./api.js";
import { ask, button, element, fill, help, icon, iconButton, link, note } from "./dom.js";
import { say, size } from "./locale.js";

const POLL_MS = 300;

export const isReady = (model) => model.available && model.licence.accepted && model.installed;
export const downloadsItself = (model) => model.available && model.licence.accepted && model.auto_download;

export class Setup {
  #node;
  #onChange;
  #model;
  #engine;
  #showProgress = () => {};
  #followed = new Map();

  /** `onChange` reloads the catalogue, and shows it again. */
  constructor(node, onChange) {
    this.#node = node;
    this.#onChange = onChange;
  }

  show(model, engine) {
    [this.#model, this.#engine] = [model, engine];
    this.#node.hidden = isReady(model);
    if (isReady(model)) fill(this.#node);
    else if (!model.available) fill(this.#node, this.#installing());
    else if (!model.licence.accepted) fill(this.#node, this.#licensing());
    else fill(this.#node, model.download.status === "downloading" ? this.#progress() : this.#offer());
  }

  /** Resolves when the download has ended, for whatever reason. */
  async download(model) {
    await call("POST", `v1/models/${model.id}/download`);
    await this.#onChange();
    await this.#followed.get(model.id);
  }

  #attempt(action) {
    return action().catch((error) => {
      this.#node.querySelector(".note")?.remove();
      this.#node.append(note("bad", error.message));
    });
  }

  #installing() {
    const { title, missing, hint } = this.#engine;
    const command = hint?.match(/^Run: (.+)$/)?.[1];
    const code = element("code", {}, command);
    const copy = button(
      "",
      async () => {
        getSelection().selectAllChildren(code);
        // Beyond loopback and HTTPS, there is only the older way.
        await (navigator.clipboard?.writeText(command) ?? document.execCommand("copy"));
        fill(copy, say("copied"));
      },
      say("copy"),
    );
    const steps = command
      ? [help(say("restart")), code, copy]
      : help(say("engineLacks", missing.join(", ")), " ", hint);
    return [element("strong", {}, say("engineMissing", title)), steps];
  }

  #licensing() {
    const read = button("primary", () => this.#attempt(() => this.#offerLicence()), say("readLicence"));
    return [element("strong", {}, say("gated")), help(this.#model.licence.name), read];
  }

  async #offerLicence() {
    const path = `v1/engines/${this.#engine.id}/licence`;
    const licence = await call("GET", path);
    const terms = element(
      "div",
      { class: "terms", tabIndex: 0, lang: "en" },
      licence.text ?? paragraphs(licence.summary),
    );
    const fetchText = button(
      "",
      async () => {
        fetchText.disabled = true;
        const { text } = await call("POST", `${path}/download`).catch(() => ({}));
        if (text) fill(terms, text);
        fetchText.replaceWith(text ? "" : help(say("noFullText")));
      },
      say("fullText"),
    );
    const sources = element(
      "div",
      { class: "row" },
      !licence.text && fetchText,
      licence.url && link(licence.url, say("atSource")),
    );
    if (await ask({ title: licence.name, content: [terms, sources], confirm: say("accept"), cancel: say("cancel") })) {
      await call("POST", `${path}/accept`, { version: licence.version });
      await this.#onChange();
    }
  }

  #offer() {
    const model = this.#model;
    const { error } = model.download;
    const label = error ? say("retry") : say("downloadModel", size(model.size_bytes ?? 0));
    return [
      element("strong", {}, say("notDownloaded")),
      error ? note("bad", error.message) : model.auto_download && help(say("downloadsItself")),
      button(
        model.auto_download ? "" : "primary",
        () => this.#attempt(() => this.download(model)),
        icon("download"),
        label,
      ),
    ];
  }

  #progress() {
    const { id, download, size_bytes } = this.#model;
    const bar = element("progress", { "aria-label": say("downloading") });
    const amount = help();
    this.#showProgress = ({ done, total }) => {
      bar.value = total ? done / total : 0;
      amount.textContent = say("downloaded", size(done), size(total ?? size_bytes ?? 0));
    };
    this.#showProgress(download);
    if (!this.#followed.has(id))
      this.#followed.set(
        id,
        this.#attempt(() => this.#follow(id)),
      );
    const cancel = iconButton("close", say("cancel"), () =>
      this.#attempt(() => call("DELETE", `v1/models/${id}/download`)),
    );
    return [element("strong", {}, say("downloading")), element("div", { class: "row" }, bar, cancel), amount];
  }

  async #follow(id) {
    try {
      for (let state = { status: "downloading" }; state.status === "downloading";) {
        await new Promise((resolve) => setTimeout(resolve, POLL_MS));
        state = await call("GET", `v1/models/${id}/download`);
        if (id === this.#model.id && state.status === "downloading") this.#showProgress(state);
      }
    } finally {
      this.#followed.delete(id);
    }
    await this.#onChange();
  }
}

/** A manifest's summary is wrapped for a terminal. */
function paragraphs(summary) {
  return summary
    .trim()
    .split(/\n\n+|\n(?=- )/)
    .map((block) => {
      const kind = block.startsWith("- ") ? "item" : null;
      return element("p", { class: kind }, block.replace(/^- /, "").replace(/\s+/g, " "));
    });
}
