// The plan that is running, with each stage's memory and load.
import { sentence } from "./api.js";
import { find, instantiate, setText } from "./dom.js";
import { count, layerRanges, percent, size, whole } from "./format.js";

/**
 * @typedef {import("./api.js").Plan} Plan
 * @typedef {import("./api.js").Stage} Stage
 */

/** @param {Plan} plan */
export function planSummary({ replicas, dtype }) {
  const stages = count(replicas.flatMap((replica) => replica.stages).length, "stage");
  return `${replicas.length > 1 ? `${replicas.length} replicas, ` : ""}${stages} in ${dtype}`;
}

/**
 * @param {HTMLElement} row
 * @param {string} part
 * @param {number} share
 */
function fillBar(row, part, share) {
  const element = find(`.bar .${part}`, row);
  element.style.width = `${share * 100}%`;
  element.hidden = !share;
}

/**
 * @param {HTMLElement} row
 * @param {Stage} stage
 */
function showMemory(row, { bytes, total_bytes: total, capacity_bytes: capacity, live }) {
  const used = live.used_cache_tokens / live.cache_tokens;
  const card = live.device_used_bytes ? `; the card reports ${size(live.device_used_bytes)}` : "";
  setText(".total", `${size(total)} of ${size(capacity)}${card}`, row);
  for (const part of ["weights", "cache", "activations", "reserve"]) {
    fillBar(row, part, bytes[part] / capacity);
    const detail = part === "cache" ? `, ${percent(used)} used` : "";
    setText(`.parts .${part}`, bytes[part] ? `${part} ${size(bytes[part])}${detail}` : "", row);
  }
  fillBar(row, "used", used);
}

/**
 * @param {Plan} plan
 * @param {Plan | null} earlier from the same run of the server; rates are since then
 */
export function showPlan(plan, earlier) {
  const seconds = earlier ? plan.live.uptime_seconds - earlier.live.uptime_seconds : 0;
  const tokens = plan.live.output_tokens - (earlier?.live.output_tokens ?? 0);
  setText("#plan-summary", planSummary(plan));
  setText("#running", whole(plan.live.running_sentences));
  setText("#waiting", whole(plan.live.waiting_sentences));
  setText("#rate", seconds > 0 ? whole(tokens / seconds) : "–");
  setText("#host-memory", size(plan.live.host_bytes));
  const losses = plan.replicas.flatMap(({ live }, r) =>
    live.failure
      ? [`Replica ${r} is lost, and the others carry on. ${sentence(live.failure)}`]
      : [],
  );
  setText("#losses", losses.join(" "));

  // Rows are reused, so that their bars move and a reader keeps their place.
  const list = find("#stages");
  let rows = 0;
  for (const [r, replica] of plan.replicas.entries()) {
    for (const [s, stage] of replica.stages.entries()) {
      if (++rows > list.children.length) list.append(instantiate("#stage"));
      const row = find(`.stage:nth-child(${rows})`, list);
      setText(".device", stage.device, row);
      setText(".place", `${plan.replicas.length > 1 ? `replica ${r}, ` : ""}stage ${s}`, row);
      setText(".layers", layerRanges(stage.layers), row);
      showMemory(row, stage);
      const before = earlier?.replicas[r]?.stages[s]?.live.busy_seconds ?? 0;
      // A step counts when it ends, so a long one can exceed the interval.
      const load = seconds > 0 ? Math.min((stage.live.busy_seconds - before) / seconds, 1) : 0;
      const shown = seconds > 0 ? percent(load) : "–";
      setText(".load", replica.live.failure ? "lost" : shown, row);
      fillBar(row, "busy", load);
    }
  }
  while (list.children.length > rows) list.lastElementChild?.remove();
}
