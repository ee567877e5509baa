// The fixed parts of the HTML page. Page.cpp fills the named fields of the two templates.
#pragma once

#include <string_view>

namespace gradfuse::inspect {

inline constexpr std::string_view pageTemplate = R"html(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{folder} - gradfuse</title>
<style>{style}</style>
</head>
<body>
<header>
<h1>{folder} <small>{settings}</small></h1>
<nav><a href="#memory">Memory</a> <a href="#launches">Kernels</a> <a href="#formats">Conversions</a></nav>
</header>
<dl id="summary">
{summary}</dl>
<details><summary>What is trained</summary>
{trained}</details>
{entries}<h2>Forward, backward and update</h2>
{phases}<h2 id="memory">Memory over time</h2>
{plot}
<details><summary>Temps that are live at the peak</summary>
{peak}</details>
<h2 id="launches">Kernels</h2>
<p><input id="search" type="search" placeholder="Search by op, tensor or model node" aria-label="Search kernels">
<span id="count" data-most="{most}"></span></p>
{kernels}<h2 id="formats">Conversions</h2>
{conversions}<script>{script}</script>
</body>
</html>
)html";

inline constexpr std::string_view noProfileNote =
    "<p><small>Shares are of the bytes moved. After <code>gradfuse run --profile</code>, this page "
    "shows measured times.</small></p>\n";

inline constexpr std::string_view plotTemplate = R"html(<figure>
<div id="scale"><span>{arena}</span><span>{half}</span><span>0</span></div>
<svg id="plot" viewBox="0 0 1000 100" preserveAspectRatio="none" data-peak="{peak}" role="img"
 aria-label="Live bytes at each step"><path d="{path}V100Z"/><line y2="100"/></svg>
<figcaption><span>step 0</span><span id="readout"></span><span>step {last}</span></figcaption>
</figure>)html";

inline constexpr std::string_view pageStyle = R"css(
:root { color-scheme: light dark; --accent: #3b78d8; --faint: #8881; --line: #8884; --dim: #777; }
@media (prefers-color-scheme: dark) { :root { --accent: #7aa9f2; --dim: #aaa; } }
body { font: 14px/1.45 system-ui, sans-serif; max-width: 1280px; margin: 0 auto; padding: 8px 24px 48px; }
header { display: flex; flex-wrap: wrap; justify-content: space-between; align-items: baseline; }
h1 { font-size: 22px; overflow-wrap: anywhere; }
h2 { font-size: 17px; margin: 28px 0 10px; }
a { color: var(--accent); margin-left: 12px; }
small, dt, i, figure, #count { color: var(--dim); font-weight: normal; font-style: normal; }
small { font-size: 14px; margin-left: 8px; }
#summary { display: grid; grid-template-columns: repeat(auto-fill, minmax(170px, 1fr)); gap: 8px; margin: 0; }
#summary div { background: var(--faint); border-radius: 6px; padding: 8px 12px; }
#summary dd { font-size: 20px; margin: 0; }
figure { display: grid; grid-template-columns: auto 1fr; gap: 4px 8px; margin: 0 0 8px; }
#scale { display: flex; flex-direction: column; justify-content: space-between; text-align: right; }
#plot { width: 100%; height: 180px; background: var(--faint); cursor: pointer; }
#plot path { fill: var(--accent); opacity: 0.75; }
#plot line { stroke: CanvasText; vector-effect: non-scaling-stroke; }
figcaption { grid-column: 2; display: flex; justify-content: space-between; gap: 16px; min-width: 0; white-space: nowrap; }
#readout { color: CanvasText; overflow: hidden; text-overflow: ellipsis; }
input { font: inherit; width: min(380px, 90%); padding: 5px 8px; margin-right: 8px; }
.scroll { max-height: 75vh; overflow: auto; border: 1px solid var(--line); border-radius: 6px; }
table { width: 100%; min-width: 800px; border-collapse: collapse; table-layout: fixed; }
th, td { padding: 4px 10px; text-align: left; vertical-align: top; overflow-wrap: anywhere; }
td { border-top: 1px solid var(--line); }
th { position: sticky; top: 0; background: Canvas; }
th button { all: unset; cursor: pointer; outline: revert; }
th[aria-sort=ascending] button::after { content: " \2191"; }
th[aria-sort=descending] button::after { content: " \2193"; }
.number { width: 88px; text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums; }
#kernels th:nth-child(2), #conversions th:last-child { width: 38%; }
#kernels th:nth-child(4) { width: 76px; }
#summary + details { margin-top: 10px; }
tbody tr:hover { background: var(--faint); }
summary { cursor: pointer; }
#kernels summary, #kernels td:nth-child(3) { white-space: nowrap; overflow: hidden; text-overflow: ellipsis; }
#kernels details > :not(summary) { width: 250%; box-sizing: border-box; }
td dl { margin: 6px 0; }
td dd { margin-left: 16px; }
pre { background: var(--faint); font-size: 12px; margin: 0 0 6px; padding: 8px; overflow-x: auto; }
)css";

inline constexpr std::string_view pageScript = R"js(
"use strict";
const byId = id => document.getElementById(id);
const kernelRows = [...document.querySelectorAll("#kernels tbody tr")];

function sortBy(heading) {
  const numeric = heading.classList.contains("number");
  const order = heading.getAttribute("aria-sort");
  const descending = order ? order === "ascending" : numeric;
  for (const other of heading.parentNode.children) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
  const body = heading.closest("table").tBodies[0];
  const keyed = [...body.rows].map(row => {
    const cell = row.cells[heading.cellIndex];
    return { row, key: numeric ? Number(cell.dataset.value) : cell.textContent };
  });
  const compare = numeric ? (a, b) => a - b : new Intl.Collator("en", { numeric: true }).compare;
  keyed.sort((a, b) => descending ? compare(b.key, a.key) : compare(a.key, b.key));
  body.replaceChildren();
  for (const { row } of keyed) body.append(row);
  search(byId("search").value);
}
for (const heading of document.querySelectorAll("th")) heading.onclick = () => sortBy(heading);

function search(text) {
  const words = text.toLowerCase().split(/\s+/);
  const most = Number(byId("count").dataset.most);
  let matches = 0;
  for (const row of document.querySelectorAll("#kernels tbody tr")) {
    row.searchText ??= `${row.cells[1].textContent} ${row.cells[3].textContent}`.toLowerCase();
    row.hidden = !words.every(word => row.searchText.includes(word)) || ++matches > most;
  }
  const cut = matches > most ? `; the first ${most} are shown` : "";
  byId("count").textContent = `${matches} of ${kernelRows.length}${cut}`;
}
byId("search").oninput = event => search(event.target.value);
search("");

const plot = byId("plot");
function rowUnder(event) {
  const box = plot.getBoundingClientRect();
  const step = Math.floor((event.clientX - box.left) / box.width * kernelRows.length);
  return byId("step" + Math.max(0, Math.min(step, kernelRows.length - 1)));
}
function pointAt(row, prefix) {
  const step = Number(row.cells[0].dataset.value);
  const x = (step + 0.5) / kernelRows.length * 1000;
  plot.querySelector("line").setAttribute("transform", `translate(${x})`);
  const name = row.querySelector("summary").textContent;
  byId("readout").textContent = `${prefix}${row.cells[5].textContent} at step ${step}, ${name}`;
}
if (plot) {
  plot.onmousemove = event => pointAt(rowUnder(event), "");
  plot.onmouseleave = () => pointAt(byId("step" + plot.dataset.peak), "peak: ");
  plot.onclick = event => {
    const row = rowUnder(event);
    search(byId("search").value = "");
    row.hidden = false;
    row.querySelector("details").open = true;
    row.scrollIntoView({ block: "center" });
  };
  plot.onmouseleave();
}
)js";

} // namespace gradfuse::inspect
