// Calling the server. Addresses are relative, so that the page also works under a proxy's prefix.

import { ask, element, help, note, remembered } from "./dom.js";
import { say } from "./locale.js";

let key = remembered("key", undefined, "sessionStorage");

async function askForKey() {
  const input = element("input", { type: "password", required: true, pattern: "[!-~]+", "aria-label": say("key") });
  const content = [key ? note("bad", say("keyWrong")) : help(say("keyHelp")), input];
  if (!(await ask({ title: say("keyTitle"), content, confirm: say("continue"), cancel: say("cancel") }))) {
    throw new Error(say("keyMissing"));
  }
  key = remembered("key", input.value, "sessionStorage");
}

async function send(method, path, body, signal) {
  for (;;) {
    const headers = { "content-type": "application/json", ...(key && { authorization: `Bearer ${key}` }) };
    const response = await fetch(path, { method, headers, body: body && JSON.stringify(body), signal }).catch(() => {
      throw new Error(say("unreachable"));
    });
    if (response.ok) return response;
    if (response.status !== 401) {
      const answer = await response.json().catch(() => null);
      throw new Error(answer?.error?.message ?? `${response.status} ${response.statusText}`);
    }
    await askForKey();
  }
}

export const call = async (method, path, body) => (await send(method, path, body)).json();

/** Resolves when the first audio is ready. */
export async function speech(body, signal) {
  const request = { ...body, response_format: "wav", stream_format: "sse" };
  const response = await send("POST", "v1/audio/speech", request, signal);
  return {
    seed: response.headers.get("x-mizuoto-seed"),
    notices: JSON.parse(response.headers.get("x-mizuoto-notices")),
    events: eventsOf(response),
  };
}

/** Ends quietly only after the event that says the speech is whole. */
async function* eventsOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let held = "";
  for (;;) {
    const { value } = await reader.read().catch(() => ({}));
    if (value === undefined) throw new Error(say("cutOff"));
    const lines = (held + value).split("\n\n");
    held = lines.pop();
    for (const line of lines) {
      const event = JSON.parse(line.slice("data: ".length));
      if (event.error) throw new Error(event.error.message);
      yield event;
      if (event.type === "speech.audio.done") return;
    }
  }
}
