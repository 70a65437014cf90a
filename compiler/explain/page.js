// Shows the data of html.cc. Users' text only ever becomes text nodes.
"use strict";

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const { sites, layers, graphs } = data;
const codeLines = data.code.split("\n");
const ASPECTS = ["fused", "tiled", "vectorized", "parallel"];

function element(tag, attributes, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== undefined) made.setAttribute(name, value);
  }
  // A long listing has too many lines to pass as arguments.
  for (const child of children.flat()) made.append(child);
  return made;
}
const hint = (text) => element("p", { class: "hint" }, text);
const sum = (items, value) => items.reduce((all, x) => all + value(x), 0);
const fileName = (path) => path.slice(path.lastIndexOf("/") + 1);
const shortened = (title) => (data.isC ? fileName(title) : title);
const has = (site, aspect, done) =>
  site.findings.some((f) => f.aspect === aspect && f.done === done);

function duration(seconds) {
  const [unit, scale] =
    seconds >= 1 ? ["s", 1] : seconds >= 1e-3 ? ["ms", 1e3] : ["µs", 1e6];
  return `${Number((seconds * scale).toPrecision(3))} ${unit}`;
}

// A kernel's time counts for the site that does the most in it.
const kernels = graphs.flatMap((graph) => graph.profile.kernels ?? []);
const totalSeconds = sum(kernels, (kernel) => kernel.seconds);
for (const group of layers) {
  group.seconds = 0;
  for (const id of group.members) sites[id].group = group;
}
for (const kernel of kernels) {
  kernel.group = sites[kernel.sites[0]]?.group;
  if (kernel.group) kernel.group.seconds += kernel.seconds;
}

let current;
let tab = "after";
const link = (id) => `#${id}`;
// The site, and those that do its work.
const family = () => [current, ...sites[current].hosts];

function share(seconds) {
  const percent = (100 * seconds) / totalSeconds;
  const fill = element("span", { class: "fill" });
  fill.style.width = `${percent}%`;
  return element("span", { class: "share", title: duration(seconds) },
    element("span", { class: "track" }, fill),
    element("span", {}, percent < 0.5 ? "<1%" : `${Math.round(percent)}%`));
}

// The list of layers.

function marks(site) {
  if (site.graph === null) {
    return element("span", { class: "mark wide undone" }, "left as it is");
  }
  return ASPECTS.map((aspect) => {
    const state = has(site, aspect, true) ? "done"
      : has(site, aspect, false) ? "undone" : "";
    const title = state === "undone" ? `not ${aspect}` : aspect;
    return element("span", { class: `mark ${state}`, title: state && title },
      state ? aspect[0].toUpperCase() : "·");
  });
}

// Long names break behind their separators.
const breakable = (name) =>
  name.split(/(?<=[./])/).flatMap((part) => [part, element("wbr", {})]);

function addRow(group) {
  const site = sites[group.members[0]];
  const count = group.members.length;
  const name = shortened(group.name);
  group.row = element("a",
    { href: link(group.members[0]), class: site.hosts.length ? "absorbed" : "" },
    element("span", { class: "name" }, breakable(name)),
    element("span", { class: "marks" }, marks(site)),
    element("span", { class: "summary" },
      count > 1 ? element("span", { class: "count" }, `${count}×`) : "",
      site.summary),
    group.seconds > 0 ? share(group.seconds) : "");
  group.item = element("li", {}, group.row);
  group.words = [
    group.name,
    site.summary,
    ...group.members.map((id) => sites[id].title),
    ...site.findings.map((finding) =>
      `${finding.heading} ${finding.parts.map((p) => p.text ?? p).join("")}`),
  ].join("\n").toLowerCase();
}

function showList() {
  const wanted = byId("filter").value.trim().toLowerCase();
  const shown = layers.filter((group) => group.words.includes(wanted));
  if (byId("order").value === "time") shown.sort((a, b) => b.seconds - a.seconds);
  byId("layers").replaceChildren(...shown.map((group) => group.item));
  byId("nothing").hidden = shown.length > 0;
  byId("nothing").textContent = layers.length ? "Nothing matches."
    : data.isC ? "It has no loops." : "It computes nothing.";
}

// Listings.

const GRAPH_WORDS =
  /(?<=^\s*)(?<keyword>map|loop|while|if|else|let|call|barrier|prefetch)(?= |$)|(?<= )(?<schedule>parallel|balanced|vector|unrolled|grid|warp|thread)(?=[, ]|$)/g;
const CODE_WORDS =
  /(?<comment>\/\/.*)|(?<schedule>^\s*#pragma.*)|\b(?<keyword>for|while|if|else|return|const|static|void|restrict)\b/g;
const SOURCE_WORDS =
  /(?<comment>\/\/.*|# .*|\/\*.*?\*\/)|\b(?<keyword>for|while|if|else|return|def|class)\b/g;

function colored(text, words) {
  const parts = [];
  let done = 0;
  for (const match of text.matchAll(words)) {
    const kind = Object.keys(match.groups).find((key) => match.groups[key]);
    parts.push(text.slice(done, match.index),
      element("span", { class: kind }, match[0]));
    done = match.index + match[0].length;
  }
  return [...parts, text ? text.slice(done) : " "];
}

// A row with a site leads to it.
function row(text, words, { site, number, own }) {
  const leads = sites[site]?.group !== undefined;
  return element(leads ? "a" : "div", {
    class: own ? "row own" : "row",
    href: leads ? link(site) : undefined,
    title: leads ? sites[site].title : undefined,
    "data-number": number,
  }, colored(text, words));
}

const listing = (rows) => element("div", { class: "listing" }, rows);

function fill(pane, children) {
  pane.replaceChildren(...children);
  const own = pane.querySelector(".own");
  pane.scrollTo(0, own ? own.offsetTop - pane.clientHeight / 2 + 10 : 0);
}

function showSource(site) {
  const file = data.files[site.file];
  byId("origin").hidden = file.path === "";
  byId("path").textContent = `${file.path}:${site.line}`;
  if (!(site.line in file.lines)) {
    fill(byId("source"), [hint("This line was not found on the machine that wrote the report.")]);
    return;
  }
  // Many layers share a line; it leads to the one nearest to this.
  const leads = new Map();
  const distance = (id) => Math.abs(id - current);
  sites.forEach((other, id) => {
    const best = leads.get(other.line);
    if (other.file === site.file && other.group &&
        (best === undefined || distance(id) < distance(best))) {
      leads.set(other.line, id);
    }
  });
  let number = site.line;
  while (number - 1 in file.lines) --number;
  const rows = [];
  for (; number in file.lines; ++number) {
    rows.push(row(file.lines[number], SOURCE_WORDS,
      { site: leads.get(number), number, own: number === site.line }));
  }
  fill(byId("source"), [listing(rows)]);
}

// The views of a site.

function graphView(side, ids) {
  const positions = new Set(ids.flatMap((id) => sites[id][side]));
  if (positions.size === 0) return [hint("Nothing of it is in this graph.")];
  // What all names in a layer start with would fill half of each line.
  const stem = sites[current].title.match(/^.*[./]\d+[./]/)?.[0];
  return [...positions].sort((a, b) => a - b).map((position) =>
    listing(data.listings[position].map(([text, site]) =>
      row(stem ? text.replaceAll(stem, "…") : text, GRAPH_WORDS,
        { site, own: ids.includes(site) }))));
}

function codeView() {
  const ranges = new Map(family().flatMap((id) => sites[id].functions));
  if (ranges.size === 0) return [hint("No code was generated for it.")];
  const parts = [...ranges].map(([begin, end]) =>
    listing(codeLines.slice(begin, end).map((text, i) =>
      row(text, CODE_WORDS, { number: begin + i + 1 }))));
  return data.isC ? parts : [
    hint("Identical kernels share a function, which has the names of the first."),
    ...parts,
  ];
}

function profileView() {
  const graph = graphs[sites[current].graph];
  const notes = graph?.profile.missing ? [hint(`Not timed: ${graph.profile.missing}`)] : [];
  if (kernels.length === 0) return graph ? notes : [hint("It is in no region, so it was not timed.")];
  const lines = [];
  const found = new Map();
  for (const kernel of kernels) {
    const key = `${layers.indexOf(kernel.group)} ${kernel.function}`;
    const alike = data.isC ? undefined : found.get(key);
    if (alike) alike.push(kernel);
    else lines.push(found.set(key, [kernel]).get(key));
  }
  const seconds = (alike) => sum(alike, (kernel) => kernel.seconds);
  const rows = lines.sort((a, b) => seconds(b) - seconds(a)).map((alike) => {
    const [{ group, limit, sites: [id] }] = alike;
    const own = alike.some((k) => k.sites.some((id) => family().includes(id)));
    const best = sum(alike, (kernel) => kernel.limitSeconds);
    return element("tr", { class: own ? "own" : "" }, [
      group ? element("a", { href: link(id) }, shortened(group.name)) : "Copies and fills",
      String(alike.length),
      duration(seconds(alike)),
      totalSeconds > 0 ? share(seconds(alike)) : "",
      seconds(alike) > 0 ? `${Math.round((100 * best) / seconds(alike))}% of ${limit}` : "",
    ].map((cell) => element("td", {}, cell)));
  });
  const { cpu, threads } = graphs.find((g) => g.profile.kernels).profile;
  const heads = ["Mostly for", "Kernels", "Time", "Share", "Of the machine's limit"];
  return [
    ...notes,
    hint(`Median times of one call, on ${threads} thread${threads === 1 ? "" : "s"} of ${cpu}.`),
    element("table", {},
      element("tr", {}, heads.map((head) => element("th", {}, head))), rows),
  ];
}

const TABS = {
  before: ["Graph before", () => graphView("before", [current])],
  after: ["Graph after", () => graphView("after", family())],
  code: ["Generated code", codeView],
  profile: ["Profile", profileView],
};

function showTab() {
  for (const name of Object.keys(TABS)) {
    byId(`tab-${name}`).setAttribute("aria-selected", name === tab);
  }
  fill(byId("view"), TABS[tab][1]());
}

function showSite(event) {
  const id = Number(location.hash.slice(1) || NaN);
  const slowest = layers.reduce((a, b) => (b.seconds > a.seconds ? b : a));
  sites[current]?.group.row.removeAttribute("aria-current");
  current = sites[id]?.group ? id : slowest.members[0];
  const site = sites[current];
  const { members, row: item } = site.group;
  item.setAttribute("aria-current", "true");
  item.scrollIntoView({ block: event ? "nearest" : "center" });

  const sizes = graphs[site.graph]?.sizes;
  byId("title").textContent = shortened(site.title);
  byId("summary").textContent = site.summary;
  byId("members").hidden = members.length < 2;
  byId("members").replaceChildren(...members.map((member, i) =>
    element("option", { value: member }, `${i + 1} of ${members.length} alike`)));
  byId("members").value = current;
  byId("findings").replaceChildren(...site.findings.flatMap((finding) => [
    element("dt", { class: finding.done ? "done" : "undone" }, finding.heading),
    element("dd", {}, finding.parts.map((part) =>
      typeof part === "string" ? part : element("a", { href: link(part.site) }, part.text))),
  ]), ...(sizes ? [element("dt", { class: "comment" }, "for sizes"),
    element("dd", { class: "comment" }, sizes)] : []));
  showSource(site);
  showTab();
}

function showTotals() {
  const listed = sites.filter((site) => site.group);
  const totals = [
    [data.isC ? "lines" : "operations", listed.length],
    ...ASPECTS.map((aspect) =>
      [aspect, listed.filter((site) => has(site, aspect, true)).length]),
  ];
  if (kernels.length > 0) totals.push(["in all kernels", duration(totalSeconds)]);
  byId("totals").append(...totals.map(([name, value]) => element("div", {},
    element("dt", {}, name), element("dd", {}, String(value)))));
}

document.title = `${fileName(data.input)} · polyloom explain`;
byId("input").textContent = fileName(data.input);
byId("input").title = data.input;
byId("settings").textContent = `polyloom explain ${data.settings}`;
byId("remarks").append(...data.remarks.map((text) => element("li", {}, text)));
byId("caveat").textContent = data.caveat;
byId("order").hidden = kernels.length === 0;
byId("filter").addEventListener("input", showList);
byId("order").addEventListener("change", showList);
byId("members").addEventListener("change", (event) => {
  location.hash = link(event.target.value);
});
for (const [name, [label]] of Object.entries(TABS)) {
  const button = element("button", { id: `tab-${name}`, role: "tab" }, label);
  button.addEventListener("click", () => {
    tab = name;
    showTab();
  });
  byId("tabs").append(button);
}
layers.forEach(addRow);
showTotals();
showList();
if (layers.length > 0) {
  document.querySelector("main").hidden = false;
  addEventListener("hashchange", showSite);
  showSite();
}
