"use strict";
// The item browser. Users' texts only ever become text nodes.

const ITEMS_AT_ONCE = 20;
const LETTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZ";

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children.flat().filter((child) => child));
  return made;
}

const number = (count) => count.toLocaleString("en");
const percent = (thousandths) => `${(thousandths / 10).toFixed(1)}%`;

class Browser {
  constructor(root) {
    Object.assign(this, JSON.parse(root.querySelector("script").textContent));
    this.root = root;
    this.labels = new Map(this.causes);
    this.lowered = this.texts.map((text) => text.toLowerCase());
    this.fields = Object.fromEntries([...root.querySelectorAll("[name]")].map((one) => [one.name, one]));
    [this.list, this.count, this.more] = ["ol", ".count", ".more"].map((one) => root.querySelector(one));
    this.fillMenus();
    root.addEventListener("input", () => this.filter());
    this.more.addEventListener("click", () => this.showMore());
    for (const link of root.closest("section").querySelectorAll(".link")) {
      link.addEventListener("click", () => this.follow(link.dataset));
    }
    this.filter();
  }

  fillMenus() {
    const { run, group, show } = this.fields;
    run.append(...this.runs.map((name, at) => new Option(`Run: ${name}`, at)));
    run.hidden = this.runs.length === 1;
    run.value = this.runs.length - 1;
    group.append(new Option("All subjects", ""));
    group.hidden = this.groups.length < 2;
    const dimensions = new Map();
    for (const [dimension, name, title] of this.groups) {
      if (!dimensions.has(dimension)) {
        dimensions.set(dimension, Object.assign(element("optgroup", ""), { label: dimension }));
      }
      dimensions.get(dimension).append(new Option(`${name} ${title ?? ""}`, `${dimension}=${name}`));
    }
    group.append(...[...dimensions.values()].reverse());
    const kinds = [
      ["", "All items", () => true],
      ["misses", "Wrong", (answer) => answer.cause],
      ...this.causes.map(([cause, label]) => [cause, `Wrong: ${label}`, (answer) => answer.cause === cause]),
      ["right", "Right", (answer) => answer.right === 1],
      ["unstable", "Unstable", (answer) => answer.unstable],
      ["flipped", "Flipped", (_, change) => change !== 0],
      ["to_wrong", "Flipped to wrong", (_, change) => change < 0],
      ["to_right", "Flipped to right", (_, change) => change > 0],
    ];
    this.kinds = kinds.map(([key, label, applies]) => ({ label, applies, option: new Option(label, key) }));
    show.append(...this.kinds.map((kind) => kind.option));
  }

  follow({ group = "", show = "" }) {
    Object.entries({ group, show, search: "" }).forEach(([name, value]) => (this.fields[name].value = value));
    this.filter();
    this.root.scrollIntoView();
  }

  // The run that the chosen one is shown against: the base or, for the base itself, the last.
  get shownRuns() {
    const run = Number(this.fields.run.value);
    return this.runs.length === 1 ? [run] : [run === 0 ? this.runs.length - 1 : 0, run];
  }

  change(item, runs) {
    const [before, after] = [runs[0], runs.at(-1)].map((run) => item.answers[run]?.right ?? null);
    return before === null || after === null ? 0 : after - before;
  }

  filter() {
    const { search, group, show } = this.fields;
    const [wanted, runs] = [search.value.trim().toLowerCase(), this.shownRuns];
    const place = this.groups.findIndex(([dimension, name]) => `${dimension}=${name}` === group.value);
    const has = (text) => text !== undefined && this.lowered[text].includes(wanted);
    const counts = this.kinds.map(() => 0);
    this.found = [];
    for (const item of this.items) {
      const answer = item.answers[runs.at(-1)];
      if (!answer || (place >= 0 && !item.groups.includes(place))) continue;
      const texts = [item.question, ...item.options, item.reference, answer.text];
      if (wanted && !item.id.toLowerCase().includes(wanted) && !texts.some(has)) continue;
      const change = this.change(item, runs);
      this.kinds.forEach((kind, at) => {
        if (!kind.applies(answer, change)) return;
        counts[at] += 1;
        if (at === show.selectedIndex) this.found.push(item);
      });
    }
    this.kinds.forEach(({ label, option }, at) => {
      option.text = `${label} (${number(counts[at])})`;
      option.hidden = counts[at] === 0 && !option.selected;
    });
    this.count.textContent = `${number(this.found.length)} of ${number(this.items.length)} items`;
    this.list.replaceChildren();
    this.showMore();
  }

  showMore() {
    const shown = this.list.children.length;
    this.list.append(...this.found.slice(shown, shown + ITEMS_AT_ONCE).map((item) => this.card(item)));
    this.more.hidden = this.list.children.length === this.found.length;
  }

  card(item) {
    const run = this.shownRuns.at(-1);
    const [runs, answer] = [this.shownRuns.filter((at) => item.answers[at]), item.answers[run]];
    const question = element("div", "question", this.texts[item.question]);
    question.dir = "auto";
    const picks = answer.picks?.join(", ");
    return element(
      "li",
      "",
      element("div", "head", element("span", "id", item.id), this.tags(item, runs)),
      question,
      item.options.length > 0 && this.options(item, runs),
      this.written(item, runs),
      picks && element("p", "note", `Its answers in ${answer.picks.length} prompts: ${picks}.`),
      this.prompt(item, run),
    );
  }

  tags(item, runs) {
    const [{ cause, right, unstable }, change] = [item.answers[runs.at(-1)], this.change(item, runs)];
    const tags = [
      item.part && ["", `part ${item.part}`],
      right === 1 && ["good", "right"],
      cause && ["bad", this.labels.get(cause)],
      unstable && ["", "unstable"],
      change !== 0 && ["", change < 0 ? "flipped to wrong" : "flipped to right"],
    ];
    return tags.filter((tag) => tag).map(([tone, text]) => element("span", `tag ${tone}`, text));
  }

  options(item, runs) {
    const row = (option, at) => {
      const isKey = item.key?.includes(LETTERS[at]);
      const share = (run) => {
        const { pick, shares } = item.answers[run];
        const isPicked = pick.includes(LETTERS[at]);
        const tone = !isPicked ? "" : item.key === null ? "picked" : isKey ? "picked good" : "picked bad";
        const size = at < shares.length ? percent(shares[at]) : "";
        const cell = element("div", `share ${tone}`, size || "\u00a0");
        cell.style.setProperty("--share", size || "0%");
        return cell;
      };
      const tone = isKey ? "key" : "";
      return [
        ...runs.map(share),
        element("span", `letter ${tone}`, LETTERS[at]),
        element("span", tone, this.texts[option], isKey && " ✓\u00a0key"),
      ];
    };
    const header = this.runs.length > 1 && [...runs.map((run) => this.runs[run]), "", ""];
    const grid = element("div", "options", header && header.map((name) => element("small", "", name)));
    grid.append(...item.options.flatMap(row));
    grid.style.setProperty("--runs", runs.length);
    return grid;
  }

  written(item, runs) {
    const isFree = item.options.length === 0;
    const block = (title, text) => element("div", "", element("small", "", title), text !== null && element("pre", "", text));
    const text = (run) => {
      const { text, pick, rouge } = item.answers[run];
      const who = this.runs.length > 1 ? this.runs[run] : "The model";
      const notes = [isFree && pick && `read as ${pick}`, rouge !== undefined && `ROUGE-L ${percent(rouge)}`].filter((note) => note);
      return text !== undefined && block([`${who} wrote`, ...notes].join("; "), this.texts[text]);
    };
    const key = isFree && item.key !== null ? `; the key is ${item.key}` : "";
    const reference = item.reference === undefined ? null : this.texts[item.reference];
    return element("div", "written", runs.map(text), (key || reference) && block(`Reference${key}`, reference));
  }

  prompt(item, run) {
    const { prompt } = item.answers.slice(0, run + 1).findLast((answer) => answer?.prompt);
    if (prompt.length === 0) return element("p", "note", "The run does not hold this prompt.");
    const [seed, order] = item.answers[run].variant ?? [];
    const which = seed ? ` of seed ${seed}${order && `, with the options in the order ${order}`}` : "";
    const text = element("pre", "prompt", prompt.map((piece) => this.texts[piece]).join(""));
    const details = element("details", "", element("summary", "", `The prompt${which}`), text);
    // The question is at its end, after the shots.
    details.addEventListener("toggle", () => (text.scrollTop = text.scrollHeight));
    return details;
  }
}

document.querySelectorAll(".browser").forEach((root) => new Browser(root));
