// The server's routes. Paths are relative, because it may sit under a prefix or behind a proxy.
import { count } from "./format.js";
import { Setting } from "./setting.js";

/**
 * @typedef {{code: string, tag: string, name: string, native_name: string,
 *            right_to_left: boolean, source: boolean, target: boolean}} Language
 * @typedef {{languages: Language[], default_source: string | null,
 *            default_target: string | null}} Languages
 * @typedef {{name: string | null, translates: boolean, needs_source: boolean, generates: boolean,
 *            chats: boolean, has_encoder: boolean, positions: number}} Model
 * @typedef {{device: string, dtype: string, layers: string[], bytes: Record<string, number>,
 *            total_bytes: number, capacity_bytes: number,
 *            live: {busy_seconds: number, cache_tokens: number, used_cache_tokens: number,
 *                   device_used_bytes: number | null}}} Stage
 * @typedef {{model: Model, dtype: string,
 *            replicas: {stages: Stage[], live: {failure: string | null}}[],
 *            live: {uptime_seconds: number, host_bytes: number, running_sentences: number,
 *                   waiting_sentences: number, output_tokens: number}}} Plan
 */

export const apiKey = new Setting("key", "sessionStorage");

/** Its message is for the user. */
export class ApiError extends Error {
  /**
   * @param {number} status 0 if no answer came
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @param {string} message the server's: in lower case, and after the name of the only text */
export function sentence(message) {
  return message
    .replace(/^\w+\[0\]: /, "")
    .replace(/^./, (first) => first.toUpperCase())
    .replace(/[^.?]$/, "$&.");
}

/** @param {Response} response */
async function explain(response) {
  // A proxy's refusal is not JSON.
  const { error } = await response.json().catch(() => ({}));
  const detail = sentence(error?.message ?? error ?? "");
  const seconds = Number(response.headers.get("Retry-After"));
  switch (response.status) {
    case 401:
      return "The server needs an API key.";
    case 413:
      return `The text is too long for this server. ${detail}`;
    case 429:
      return `The server is busy. Try again in ${seconds ? count(seconds, "second") : "a moment"}.`;
    default:
      return detail || `The server answered with status ${response.status}.`;
  }
}

/**
 * @param {string} path
 * @param {AbortSignal} signal
 * @param {object} [body] makes it a POST
 */
async function send(path, signal, body) {
  const headers = new Headers();
  if (apiKey.value) headers.set("Authorization", `Bearer ${apiKey.value}`);
  if (body) headers.set("Content-Type", "application/json");
  const method = body ? "POST" : "GET";
  const request = { method, headers, signal, body: JSON.stringify(body) };
  const response = await fetch(path, request).catch(() => {
    throw new ApiError(0, "The server cannot be reached.");
  });
  if (!response.ok) throw new ApiError(response.status, await explain(response));
  return response;
}

/** @returns {never} */
function brokeOff() {
  throw new ApiError(0, "The connection was lost before the answer was complete.");
}

/**
 * @param {string} path
 * @param {AbortSignal} signal
 * @param {object} [body]
 */
export async function call(path, signal, body) {
  return (await send(path, signal, body)).json().catch(brokeOff);
}

/**
 * The events of a stream in OpenAI's form.
 * @param {string} path
 * @param {AbortSignal} signal
 * @param {object} body
 */
export async function* stream(path, signal, body) {
  const response = await send(path, signal, { ...body, stream: true });
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader() ?? brokeOff();
  let unfinished = "";
  for (;;) {
    const { value, done } = await reader.read().catch(brokeOff);
    if (done) brokeOff();
    const lines = (unfinished + value).split("\n");
    unfinished = lines.pop() ?? "";
    for (const line of lines.filter((line) => line.startsWith("data: "))) {
      const data = line.slice("data: ".length);
      if (data === "[DONE]") return;
      const event = JSON.parse(data);
      if (event.error) throw new ApiError(response.status, sentence(event.error.message));
      yield event;
    }
  }
}
