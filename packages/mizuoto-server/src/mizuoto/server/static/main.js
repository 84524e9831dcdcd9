// The page: a text, a model, and the takes that they make.

import { call } from "./api.js";
import { Controls } from "./controls.js";
import { byId, element, fill, icon, option, remembered } from "./dom.js";
import { locale, number, say, setLocale, translatePage } from "./locale.js";
import { downloadsItself, isReady, Setup } from "./setup.js";
import { Take } from "./take.js";
import { Voices } from "./voices.js";
import { EXAMPLES } from "./words.js";

const MOST_TAKES = 20;

const text = byId("text");
const controls = new Controls(byId("controls"));
const setup = new Setup(byId("setup"), reload);
const takes = [];
let limits, voices, models, engines, model;
let running = null;

const engineOf = (id) => engines.find((engine) => engine.id === id);

async function start() {
  translatePage();
  byId("shortcut").textContent = /Mac/.test(navigator.platform) ? "⌘ ↵" : "Ctrl + Enter";
  text.value = remembered("text", undefined, "sessionStorage") ?? "";
  showButton();
  limits = await call("GET", "health");
  voices = new Voices(byId("voicing"), limits.max_upload_bytes);
  await loadCatalogue();
  await voices.load();
  choose(remembered("model"));
  showButton();
}

async function loadCatalogue() {
  models = (await call("GET", "v1/models")).data;
  engines = (await call("GET", "v1/engines")).data;
}

/** Leaves the controls alone, since the user may be typing in one. */
async function reload() {
  await loadCatalogue();
  model = models.find((one) => one.id === model.id) ?? models[0];
  showModels();
}

function choose(id) {
  model = models.find((one) => one.id === id) ?? models[0];
  showModels();
  voices.show(model);
  controls.show(model);
  showCount();
  const tags = ["[pause 1s]", ...model.inline_tags];
  fill(
    byId("tags"),
    tags.map((tag) => element("button", { type: "button", class: "chip", onclick: () => insert(tag) }, tag)),
  );
}

function showModels() {
  const label = (one) =>
    [one.title, !one.available ? say("noEngine") : !one.installed && say("noFiles")].filter(Boolean).join(" · ");
  const groups = [...new Set(models.map((one) => one.engine))].map((id) =>
    element(
      "optgroup",
      { label: engineOf(id).title },
      models.filter((one) => one.engine === id).map((one) => option(one.id, label(one))),
    ),
  );
  fill(byId("model"), groups).value = model.id;
  const engine = engineOf(model.engine);
  fill(byId("about"), element("strong", {}, `${engine.title}. `), model.description || engine.description);
  setup.show(model, engine);
}

function showButton() {
  const action = running ? "stop" : "speak";
  fill(byId("speak"), icon(action), say(action)).disabled = !model;
}

function showCount() {
  const count = [...text.value].length;
  const isOver = count > limits?.max_input_chars;
  byId("count").textContent = isOver
    ? say("countOver", number(count), number(limits.max_input_chars))
    : count
      ? say("count", number(count))
      : "";
  byId("count").classList.toggle("over", isOver);
}

function showProblem(message) {
  fill(byId("problem"), message).hidden = !message;
}

function insert(tag) {
  const before = /\S/.test(text.value[text.selectionStart - 1] ?? "") ? " " : "";
  text.setRangeText(`${before}${tag} `, text.selectionStart, text.selectionEnd, "end");
  text.focus();
  text.oninput();
}

async function speak() {
  if (!text.value.trim()) {
    text.focus();
    throw new Error(say("needsText"));
  }
  if (!isReady(model) && !downloadsItself(model)) throw new Error(say("needsSetup"));
  if (!controls.check()) return;
  const spoken = model;
  const body = { model: model.id, input: text.value, ...voices.request(), ...controls.request() };
  const take = new Take({
    text: text.value,
    model,
    engine: engineOf(model.engine),
    voice: voices.name,
    onSeed: (seed) => controls.setSeed(seed),
  });
  const { signal } = (running = new AbortController());
  showButton();
  byId("takes").prepend(take.node);
  take.node.scrollIntoView({ block: "nearest", inline: "start" });
  takes.unshift(take);
  try {
    if (!spoken.installed) await downloaded(spoken, signal);
    await take.make(body, signal);
    spoken.loaded = true;
    for (const old of takes.splice(MOST_TAKES)) old.remove();
    fill(byId("announcer"), say("finished"));
  } catch (error) {
    takes.shift().remove();
    if (!signal.aborted) throw error;
  } finally {
    running = null;
    showButton();
  }
}

async function downloaded(wanted, signal) {
  await Promise.race([setup.download(wanted), new Promise((resolve) => (signal.onabort = resolve))]);
  if (!models.find((one) => one.id === wanted.id).installed) throw new Error(say("needsSetup"));
}

byId("composer").onsubmit = (event) => {
  event.preventDefault();
  showProblem(null);
  fill(byId("announcer"));
  if (running) running.abort();
  else speak().catch((error) => showProblem(error.message));
};

byId("example").onclick = () => {
  const speaksIt = model?.languages.some((code) => code === "*" || code.startsWith(locale));
  text.value = text.value.trim() ? text.value : EXAMPLES[speaksIt ? locale : "en"];
  text.oninput();
  byId("speak").click();
};

byId("model").onchange = (event) => {
  showProblem(null);
  choose(remembered("model", event.target.value));
};

text.oninput = () => {
  remembered("text", text.value, "sessionStorage");
  showCount();
};

document.onkeydown = (event) => {
  const isShortcut = event.key === "Enter" && (event.ctrlKey || event.metaKey) && !event.isComposing;
  if (isShortcut && !document.querySelector("dialog")) byId("speak").click();
};

for (const node of document.querySelectorAll("[data-locale]")) {
  node.onclick = () => {
    setLocale(node.dataset.locale);
    translatePage();
    showButton();
    showProblem(null);
    if (model) choose(model.id);
    for (const take of takes) take.render();
  };
}

matchMedia("(prefers-color-scheme: dark)").onchange = () => takes.forEach((take) => take.render());

start().catch((error) => showProblem(error.message));
