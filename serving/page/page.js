// Names and answers come from models and requests, so they only ever become text nodes.
"use strict";

const MOST_EXAMPLE_ELEMENTS = 200000;
const MOST_SHOWN_CHARACTERS = 20000;
const cards = new Map();
const key = document.getElementById("key");

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

function request(path, options = {}) {
  const headers = { "Content-Type": "application/json" };
  if (key.value) headers.Authorization = `Bearer ${key.value}`;
  return fetch(path, { ...options, headers });
}

function exampleOf({ dtype, shape = [] }) {
  const sizes = shape.map((size, axis) => (size >= 0 ? size : axis === 0 ? 1 : 4));
  if (sizes.reduce((a, b) => a * b, 1) > MOST_EXAMPLE_ELEMENTS) return [];
  const item = dtype === "string" ? "text" : dtype === "bool" ? true : 0;
  return sizes.reduceRight((inner, size) => Array(size).fill(inner), item);
}

// Each is [label, path, body].
function routesOf({ name, platform, signatures = [] }) {
  const openAi = (path, body) => [path, path, { model: name, ...body }];
  const routes = signatures.map((signature) => {
    const path = `v1/models/${encodeURIComponent(name)}:predict`;
    const inputs = Object.fromEntries(signature.inputs.map((each) => [each.name, exampleOf(each)]));
    return [`${path} (${signature.name})`, path, { signature_name: signature.name, inputs }];
  });
  if (platform === "runnel_embedder") routes.unshift(openAi("v1/embeddings", { input: "A text." }));
  if (platform === "runnel_language_model") {
    const messages = [{ role: "user", content: "Name a river." }];
    routes.push(
      openAi("v1/chat/completions", { messages, max_tokens: 64, stream: true }),
      openAi("v1/completions", { prompt: "Once upon a time", max_tokens: 64, stream: true }),
    );
  }
  return routes;
}

function tableOf({ name, inputs, outputs, unbatched }) {
  const row = (kind) => (spec) => {
    const shape = spec.shape ? `[${spec.shape.map((n) => (n < 0 ? "?" : n)).join(", ")}]` : "any";
    const cells = [spec.name, spec.dtype, shape].map((text) => element("td", text));
    return element("tr", element("th", kind), ...cells);
  };
  const note = element("small", unbatched ? `not batched: ${unbatched}` : "batched");
  return [
    element("h3", name, " ", note),
    element("table", ...inputs.map(row("input")), ...outputs.map(row("output"))),
  ];
}

// Rates and means are over the time since the last look, or over all time if nothing came since.
function figuresOf(now, before, seconds) {
  const mean = (sum, count, scale, unit) => {
    const base = now[count] > before[count] ? before : { [sum]: 0, [count]: 0 };
    const value = (scale * (now[sum] - base[sum])) / (now[count] - base[count]);
    return Number.isFinite(value) ? value.toFixed(value < 10 ? 2 : 0) + unit : "–";
  };
  const rate = (name) => Math.round(Math.max(now[name] - before[name], 0) / seconds).toLocaleString();
  return {
    Requests: now.requests.toLocaleString(),
    Errors: now.errors.toLocaleString(),
    "Requests/s": rate("requests"),
    Latency: mean("seconds", "requests", 1000, " ms"),
    "Queue time": mean("queue_seconds", "queued", 1000, " ms"),
    Waiting: now.waiting.toLocaleString(),
    "Batch size": mean("batched_rows", "batches", 1, ""),
    ...(now.tokens > 0 && { "Tokens/s": rate("tokens") }),
  };
}

async function showEvents(response, answer) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let part = await reader.read(); !part.done; part = await reader.read()) {
    const events = (rest + part.value).split("\n\n");
    rest = events.pop();
    for (const event of events.filter((each) => each !== "data: [DONE]")) {
      const { choices = [], error } = JSON.parse(event.slice("data: ".length));
      if (error) throw new Error(error.message);
      answer.append(...choices.map((choice) => choice.text ?? choice.delta.content ?? ""));
    }
  }
}

class Card {
  constructor(model) {
    this.root = document.getElementById("model").content.firstElementChild.cloneNode(true);
    this.part("name").textContent = model.name;
    this.part("route").onchange = () => this.showExample();
    this.part("send").onclick = () => this.send();
    this.totals = model.totals;
    this.time = 0;
  }

  part(name) {
    return this.root.querySelector(`.${name}`);
  }

  showExample() {
    const route = this.routes[this.part("route").selectedIndex];
    this.part("body").value = route ? JSON.stringify(route[2]) : "";
  }

  update(model) {
    const described = JSON.stringify([model.platform, model.signatures]);
    if (described !== this.described) {
      this.described = described;
      this.routes = routesOf(model);
      this.part("platform").textContent = model.platform ?? "not ready";
      this.part("signatures").replaceChildren(...(model.signatures ?? []).flatMap(tableOf));
      this.part("route").replaceChildren(...this.routes.map(([label]) => element("option", label)));
      this.showExample();
    }
    // Rebuilding them each second would undo a person's selection of an error.
    if (JSON.stringify(model.versions) !== this.versions) {
      this.versions = JSON.stringify(model.versions);
      const items = model.versions.map(({ number, state, labels, error }) => {
        const text = [`Version ${number}`, state.toLowerCase(), ...labels, error].filter(Boolean);
        return Object.assign(element("li", text.join(" · ")), { className: error ? "failed" : "" });
      });
      this.part("versions").replaceChildren(...items);
    }
    const figures = figuresOf(model.totals, this.totals, (Date.now() - this.time) / 1000);
    const cell = ([name, value]) => element("div", element("dt", name), element("dd", value));
    this.part("figures").replaceChildren(...Object.entries(figures).map(cell));
    [this.totals, this.time] = [model.totals, Date.now()];
  }

  async send() {
    const [answer, outcome, stop] = ["answer", "outcome", "stop"].map((name) => this.part(name));
    const abort = new AbortController();
    const start = performance.now();
    stop.onclick = () => abort.abort(new Error("Stopped"));
    [this.part("send").disabled, stop.hidden] = [true, false];
    answer.textContent = outcome.textContent = "";
    try {
      const [, path] = this.routes[this.part("route").selectedIndex];
      const body = this.part("body").value;
      const response = await request(path, { method: "POST", body, signal: abort.signal });
      answer.classList.toggle("failed", !response.ok);
      if (response.headers.get("Content-Type").startsWith("text/event-stream")) {
        await showEvents(response, answer);
      } else {
        const text = await response.text();
        answer.append(text.slice(0, MOST_SHOWN_CHARACTERS), text[MOST_SHOWN_CHARACTERS] ? "…" : "");
      }
      outcome.textContent = `${response.status} in ${Math.round(performance.now() - start)} ms`;
    } catch (error) {
      outcome.textContent = error.message;
    }
    [this.part("send").disabled, stop.hidden] = [false, true];
  }
}

async function look() {
  const response = await request("status");
  if (response.status === 401) {
    document.getElementById("key-field").hidden = false;
    return key.value ? "That key is wrong." : "This server needs its API key.";
  }
  const { models, error } = await response.json();
  if (error) return error;
  for (const [name, card] of cards) {
    if (models.some((model) => model.name === name)) continue;
    card.root.remove();
    cards.delete(name);
  }
  for (const model of models) {
    if (!cards.has(model.name)) {
      cards.set(model.name, new Card(model));
      document.getElementById("models").append(cards.get(model.name).root);
    }
    cards.get(model.name).update(model);
  }
  return "";
}

async function keepLooking() {
  const notice = await look().catch(() => "The server does not answer.");
  document.getElementById("notice").textContent = notice;
  setTimeout(keepLooking, 1000);
}

keepLooking();
