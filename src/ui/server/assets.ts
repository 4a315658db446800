// The icon, the style sheet and the one script. They are inlined, so that a page can stand alone.

export const ICON = `data:image/svg+xml,${encodeURIComponent(
  '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 16 16"><path d="M8 1v14M2 4.5l12 7M2 11.5l12-7" stroke="#2f81d6" stroke-width="2" stroke-linecap="round"/></svg>',
)}`;

export const STYLE = `
:root {
  color-scheme: light dark;
  --page: #f6f8fa; --card: #fff; --inset: #f3f5f8; --line: #d8dee6;
  --ink: #1a2230; --dim: #566273; --link: #0b5cad;
  --good: #136c34; --good-wash: #e2f5e8; --good-mark: #b2e6c2;
  --bad: #b3202c; --bad-wash: #fdebec; --bad-mark: #f9c4c8;
  --warn: #805200; --warn-wash: #fff4d6; --mark: #c9e1fb;
}
@media (prefers-color-scheme: dark) {
  :root {
    --page: #0e131a; --card: #161d27; --inset: #10161e; --line: #2e3948;
    --ink: #e3e9f1; --dim: #9aa7b8; --link: #74b6ff;
    --good: #68d690; --good-wash: #13291e; --good-mark: #1e5234;
    --bad: #ff9199; --bad-wash: #321a1f; --bad-mark: #6b2730;
    --warn: #f0c05a; --warn-wash: #2e2612; --mark: #1f4670;
  }
}
.good { --mood: var(--good); --wash: var(--good-wash); }
.bad { --mood: var(--bad); --wash: var(--bad-wash); }
.warn { --mood: var(--warn); --wash: var(--warn-wash); }
.dim { --mood: var(--dim); --wash: var(--inset); }
span:is(.good, .bad, .warn) { color: var(--mood); }
.strong { font-weight: 600; }
.dim, small, .end, dt, thead, ::placeholder { color: var(--dim); }

* { box-sizing: border-box; }
body { margin: 0; background: var(--page); color: var(--ink); font: 15px/1.5 system-ui, "Segoe UI", "Liberation Sans", sans-serif; overflow-wrap: anywhere; }
h1 { margin: 0; font-size: 1.6rem; line-height: 1.25; }
h2 { margin: 1.5rem 0 .5rem; font-size: 1.1rem; }
h3 { margin: 0; font-size: 1rem; }
h3 .dim { font-size: .875rem; font-weight: normal; }
h4 { margin: .75rem 0 0; font-size: .875rem; }
p, ul, ol, pre { margin: .5rem 0; }
ul, ol { padding-left: 1.25rem; }
a[href] { color: var(--link); text-underline-offset: 2px; }
/* Each paragraph of someone's text runs in the direction of its own script. */
h1, pre, q, .lead, .diff td:last-child { unicode-bidi: plaintext; text-align: start; }
small { display: block; font-size: .85rem; font-weight: normal; }
q { display: block; margin: .25rem 0; padding-left: .75rem; border-left: 3px solid var(--line); white-space: pre-wrap; quotes: none; }
code, samp, .diff { font-family: ui-monospace, Menlo, Consolas, "Liberation Mono", monospace; font-size: .8125rem; }
pre { max-height: 22rem; overflow: auto; padding: .6rem .75rem; border: 1px solid var(--line); border-radius: 6px; background: var(--inset); white-space: pre-wrap; font: inherit; line-height: 1.3; }
summary { cursor: pointer; color: var(--dim); }
table { width: 100%; border-collapse: collapse; }
th { text-align: left; font-weight: normal; }
thead { font-size: .8125rem; white-space: nowrap; }
dl { display: grid; grid-template-columns: max-content 1fr; gap: .2rem 1rem; margin: 0; }
dd { grid-column: 2; margin: 0; }
input, select, textarea, button { min-width: 0; padding: .4rem .6rem; border: 1px solid var(--dim); border-radius: 6px; background: var(--card); color: inherit; font: inherit; }
textarea { display: block; width: 100%; margin-top: .25rem; resize: vertical; }
fieldset { margin: 0 0 .75rem; padding: 0; border: 0; }
fieldset label { display: block; }
legend { padding: 0; }
button { padding-inline: 1rem; font-weight: 600; cursor: pointer; white-space: nowrap; }
svg { overflow: visible; }
:focus-visible { outline: 2px solid var(--link); outline-offset: 2px; }
:target { scroll-margin-top: 1rem; }

/* The frame, and what any page may hold */
.skip { position: absolute; top: -4rem; padding: .75rem; background: var(--card); }
.skip:focus { top: 0; }
.top, main { padding-inline: max(min(3vw + .25rem, 2rem), (100% - 78rem) / 2); }
.top { display: flex; flex-wrap: wrap; align-items: center; gap: 0 1.25rem; min-height: 3rem; border-bottom: 1px solid var(--line); background: var(--card); }
.top nav { display: flex; gap: 1rem; }
.top nav a { padding: .75rem 0; border-bottom: 2px solid transparent; color: var(--dim); text-decoration: none; }
.top nav a[aria-current] { border-color: var(--link); color: var(--ink); }
.top small { margin-left: auto; }
.brand::before { content: ""; display: inline-block; width: 18px; height: 18px; background: url("${ICON}"); margin-right: .4rem; vertical-align: middle; }
main { padding-block: 1.5rem 4rem; }
main header { display: flex; flex-wrap: wrap; align-items: baseline; gap: .25rem .6rem; }
.end { margin-left: auto; font-size: .875rem; }
section:has(> h2 > .warn) { margin-top: 1.5rem; padding: .85rem 1rem .35rem; border-left: 4px solid var(--warn); border-radius: 6px; background: var(--warn-wash); }
section > h2:has(> .warn) { margin-top: 0; }
.columns { display: grid; grid-template-columns: minmax(0, 1fr); gap: 0 2rem; align-items: start; }
@media (min-width: 62rem) {
  .columns { grid-template-columns: minmax(0, 1fr) 19rem; }
  aside { position: sticky; top: 0; max-height: 100vh; overflow-y: auto; }
}
.card { margin: .6rem 0; padding: .75rem 1rem; border: 1px solid var(--line); border-radius: 8px; background: var(--card); }
.card > :last-child, .banner > :last-child { margin-bottom: 0; }
/* A table, a diff and a list of rows reach the edges of their card. */
.card:has(> table, > .diff), .rows { padding: 0; overflow: hidden; }
:is(.card:has(> table, > .diff), .rows) > :is(header, p) { margin: 0; padding: .6rem 1rem; }
:is(.card:has(> table, > .diff), .rows) > * + * { border-top: 1px solid var(--line); }
.banner { margin: 1rem 0; padding: .85rem 1rem; border-left: 4px solid var(--mood); border-radius: 6px; background: var(--wash); }
.banner header .badge { padding: 0; font-size: 1.05rem; }
aside .banner { margin: .6rem 0; padding: .6rem .75rem; }
.banner > :first-child { margin-top: 0; }
.badge { display: inline-block; padding: 0 .5rem; border-radius: 1rem; background: var(--wash); font: 600 .8125rem/1.7 system-ui, "Segoe UI", "Liberation Sans", sans-serif; white-space: nowrap; }
.jumps, .pager, .buttons, .filters, .tabs { display: flex; flex-wrap: wrap; align-items: center; gap: .5rem 1rem; }
.jumps, .tabs { text-transform: capitalize; }
.pager { justify-content: center; margin-top: 1rem; }
.buttons { margin: .75rem 0 .5rem; gap: .6rem; }
[name="decision"] { flex: 1; border-color: transparent; background: var(--good); color: var(--card); }
[name="decision"][value="reject"] { border-color: var(--bad); background: none; color: var(--bad); }
[value="reject"]:only-child { margin-left: 50%; }
.buttons [name="decision"]:disabled { border-color: var(--line); background: var(--inset); color: var(--dim); cursor: not-allowed; }
aside .banner .badge { white-space: normal; }
#headline .badge { padding: 0; background: none; font-size: 1rem; }
.commands code { display: block; padding: .4rem .6rem; border-radius: 6px; background: var(--inset); user-select: all; }
.commands small { margin-bottom: .15rem; }
.commands small::first-letter { text-transform: uppercase; }
#history ul, #the-proposer-says ul { padding: 0; list-style: none; }
#history li + li { margin-top: .6rem; }

/* A review */
.diff { overflow-x: auto; }
.diff tbody + tbody { border-top: 6px double var(--line); }
.diff td { padding: 1px .4rem; vertical-align: top; color: var(--dim); text-align: right; white-space: pre; user-select: none; }
.diff td:last-child { width: 100%; color: var(--ink); white-space: pre-wrap; user-select: auto; }
.added { background: var(--good-wash); }
.removed { background: var(--bad-wash); }
ins { background: var(--good-mark); text-decoration: none; }
.diff ins { font-weight: 600; }
del { background: var(--bad-mark); }
/* In an output, what differs is neither good nor bad. */
samp :is(ins, del) { background: var(--mark); text-decoration: none; }
.fired td:first-child { box-shadow: inset 4px 0 var(--warn); }
.diff .badge { margin: .2rem .3rem .3rem 0; border: 1px solid; white-space: normal; }
.fired:target { outline: 2px solid var(--warn); outline-offset: -2px; scroll-margin-top: 30vh; }
#scores :is(th, td) { padding: .3rem 1rem; }
#scores tr > :nth-child(2) { width: 30%; }
#scores td small { font-size: .8rem; }
#scores tr > :nth-child(n + 3) { width: 1%; padding-left: 0; text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums; }
.plot { display: block; width: 100%; }
.track, .allowed { stroke: var(--line); stroke-width: 2; stroke-linecap: round; }
.allowed { stroke-width: 8; stroke-linecap: butt; }
#scores td:nth-child(4) { font-weight: 700; }
.interval { stroke: var(--mood); stroke-width: 3; stroke-linecap: round; }
.interval.of-baseline { stroke: var(--dim); }
.before { fill: var(--card); stroke: var(--dim); stroke-width: 1.5; }
.after { fill: var(--mood); }
.bar { stroke: var(--ink); stroke-width: 1.5; }
.filters, .tabs { gap: .3rem; font-size: .875rem; }
.tabs { flex: 1 1 24rem; }
.filters input { width: 9.5rem; }
.tabs > a[href] { padding: .25rem .6rem; border: 1px solid var(--line); border-radius: 1rem; background: var(--card); color: inherit; text-decoration: none; }
.tabs > a[aria-current] { border-color: var(--ink); background: var(--ink); color: var(--card); }
.case > summary { display: flex; align-items: baseline; gap: .6rem; padding: .45rem 1rem; color: inherit; outline-offset: -2px; }
.case > summary::before { content: "▸"; color: var(--dim); }
.case[open] > summary::before { content: "▾"; }
.case > summary:hover { background: var(--inset); }
.case > summary b { flex: none; min-width: 4.5rem; max-width: 45%; }
.case > :not(summary) { margin-inline: 1rem; }
.case > :last-child { margin-bottom: .75rem; }
.case:not(.idea) > summary small { flex: none; max-width: 40%; margin-left: auto; }
.states { flex: none; min-width: 6rem; white-space: nowrap; }
.reasons { margin: .5rem 0; padding: .5rem .75rem; border-radius: 6px; background: var(--wash); }
.lead { overflow: hidden; color: var(--dim); font-size: .875rem; text-overflow: ellipsis; white-space: nowrap; }
@media (min-width: 42rem) {
  .sides, .card:has(> section) { display: grid; grid-template-columns: repeat(2, minmax(0, 1fr)); grid-auto-flow: dense; column-gap: 1rem; }
  .sides > .badge, .card:has(> section) > :not(section) { grid-column: 1 / -1; }
  .answer { display: grid; grid-row: span 2; grid-template-rows: subgrid; }
  .baseline { grid-column: 1; }
  .candidate { grid-column: 2; }
}
.card h2 { margin-top: .25rem; border-bottom: 1px solid var(--line); font-size: 1rem; }
.answer ul { margin: .25rem 0 0; font-size: .875rem; }
.whole pre { max-height: 80vh; }
.answer summary { font-size: .875rem; }
.steps { margin: .5rem 0; padding: 0; border: 1px solid var(--line); border-radius: 6px; list-style: none; font-size: .875rem; }
.steps > li { padding: .4rem .75rem; }
.steps > li + li { border-top: 1px solid var(--line); }
.steps > .sides { display: grid; row-gap: .3rem; background: var(--inset); }
.steps > .first { background: var(--warn-wash); }
.steps > .turn { background: var(--line); font-weight: 600; }
.steps .badge { white-space: normal; }
.sides > .badge { padding: 0; }
.failing { padding-left: .5rem; box-shadow: inset 3px 0 var(--bad); }
.step > pre { margin: 0; padding: 0; border: 0; background: none; }
.step:not(.call) > pre samp { font: inherit; }
.step code, .file summary code { color: var(--ink); font-weight: 600; }

/* The archive, and charts */
.fields { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(11rem, 45%), 1fr)); gap: .6rem .75rem; align-items: end; }
.fields label { display: grid; grid-template-columns: minmax(0, 1fr); color: var(--dim); font-size: .8125rem; }
.fields label > * { height: 2.3rem; color: var(--ink); font-size: .9rem; }
.fields [type="date"] { padding-inline: .3rem; }
.fields .wide { grid-column: 1 / -1; }
.fields .buttons { margin: 0; flex-wrap: nowrap; white-space: nowrap; }
.log th, .log td { padding: .5rem 1rem; vertical-align: baseline; }
.log tbody tr { border-top: 1px solid var(--line); }
.log td:nth-child(3) { white-space: pre-line; }
.log td:is(:first-child, :nth-child(n + 4)) { width: 1%; white-space: nowrap; }
.trends { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(30rem, 100%), 1fr)); gap: 0 1rem; }
.chart { display: block; width: calc(100% - 3rem); margin: .5rem 0 0 2.5rem; }
.chart text { fill: var(--dim); font-size: .75rem; }
.chart .left { text-anchor: end; translate: -6px; }
.chart .middle { text-anchor: middle; }
.chart .right { translate: 5px; }
.chart a[href] { color: inherit; }
.chart path { fill: var(--mood); }
.grid { stroke: var(--line); }
.version { stroke: var(--dim); stroke-dasharray: 3 3; }
.level { stroke: currentColor; stroke-width: 2; }
.line0, .holdout { color: var(--link); }
.line2, .practice { color: var(--warn); }
.line1 .level, .practice .level { stroke-dasharray: 6 3; }
.line2 .level { stroke-dasharray: 2 3; }
.key { margin-right: 1rem; white-space: nowrap; }
.key::before { content: ""; display: inline-block; width: 1.5rem; margin-right: .3rem; border-top: 2px solid; vertical-align: middle; }
.line1::before { border-top-style: dashed; }
.line2::before { border-top-style: dotted; }
.spread { stroke: var(--mark); stroke-width: 8; }
.model { stroke: var(--warn); stroke-width: 2; }
.chart .model + text { fill: var(--warn); font-weight: 600; }
.stem { stroke: var(--dim); stroke-width: .5; }

/* A night */
.morning h1 { margin-top: .25rem; font-size: clamp(1.3rem, 4vw, 2rem); }
.morning h1::first-letter { text-transform: uppercase; }
.chart .chosen path { fill: currentColor; }
.chart .hollow path { fill: var(--card); stroke: currentColor; stroke-width: 1.5; }
.idea > summary { flex-wrap: wrap; row-gap: .1rem; }
.idea > summary .said { flex: 1 1 calc(min(100%, 24rem) - 4rem); }
.idea:target { background: var(--inset); }

@media (max-width: 42rem) {
  h1 { font-size: 1.3rem; }
  .top small { display: none; }
  .banner header .badge { font-size: .9rem; }
  .end { flex-basis: 100%; }
  #scores tr { display: grid; grid-template-columns: 1fr 1.2fr .9fr; padding: .4rem .75rem; }
  #scores tr > :nth-child(n) { width: auto; padding: 0; text-align: center; white-space: normal; }
  #scores tr > :nth-child(-n + 2) { grid-column: 1 / -1; text-align: left; }
  #scores thead tr > :nth-child(-n + 2), .log thead { display: none; }
  .case > summary { flex-wrap: wrap; row-gap: 0; }
  .lead, .case:not(.idea) > summary small { flex-basis: 100%; max-width: 100%; white-space: normal; }
  .diff td { padding-inline: .2rem; }
  .log tbody tr { display: flex; flex-wrap: wrap; gap: .15rem .6rem; padding: .6rem 1rem; }
  .log tbody tr:first-child { border: 0; }
  .log tbody tr td:nth-child(n) { width: auto; padding: 0; }
  .log td:nth-child(2), .log td:nth-child(3) { flex-basis: 100%; }
}
`;

/** Keeps the decision form through links and reloads, while the tab lives. All else works without it. */
export const KEEP_DRAFT = `
const form = document.getElementById("decision");
const boxes = [...form.querySelectorAll("[type=checkbox]")];
const kept = JSON.parse(sessionStorage.getItem(form.dataset.draft));
if (kept) {
  form.elements.reason.value = kept.reason;
  for (const box of boxes) box.checked = !kept.unticked.includes(box.value);
}
form.addEventListener("input", () => {
  const unticked = boxes.filter((box) => !box.checked).map((box) => box.value);
  const draft = { reason: form.elements.reason.value, unticked };
  sessionStorage.setItem(form.dataset.draft, JSON.stringify(draft));
});
`;
