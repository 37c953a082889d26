// plotly.js is large, so only a page with a chart loads it.
let plotly;
const load = (src) =>
  (plotly ??= new Promise((onload) => document.head.append(Object.assign(document.createElement("script"), { src, onload }))));

export async function draw(charts) {
  await load(charts[0].dataset.plotly);
  const style = getComputedStyle(document.body);
  const colour = (name) => style.getPropertyValue(`--${name}`).trim();
  const axis = { gridcolor: colour("line"), linecolor: colour("line"), zerolinecolor: colour("line-strong"), automargin: true };
  const layout = {
    font: { family: style.fontFamily, size: 12, color: colour("muted") },
    colorway: ["accent", "mx", "warn", "info", "bad", "plain", "good", "mt"].map(colour),
    bargap: 0.4,
    paper_bgcolor: "transparent",
    plot_bgcolor: "transparent",
    margin: { t: 10, r: 10, b: 10, l: 10 },
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
    hoverlabel: { bgcolor: colour("surface"), bordercolor: colour("line-strong"), font: { color: colour("ink") } },
    xaxis: { ...axis, showgrid: false },
    yaxis: axis,
  };
  for (const chart of charts) {
    const figure = JSON.parse(chart.dataset.figure, (key, value) =>
      typeof value === "string" ? value.replace(/^var\(--([\w-]+)\)$/, (_, name) => colour(name)) : value,
    );
    // Over a few days, plotly would put ticks at noon as well.
    const days = new Set(figure.data.flatMap((trace) => (Array.isArray(trace.x) ? trace.x : [])));
    const daily = days.size > 0 && days.size < 10 && [...days].every((x) => /^\d{4}-\d\d-\d\d$/.test(x));
    const xaxis = { ...layout.xaxis, ...(daily && { tickvals: [...days], tickformat: "%-d %b" }) };
    Plotly.react(chart, figure.data, { ...figure.layout, template: { layout: { ...layout, xaxis } } }, { displayModeBar: false, responsive: true });
  }
}
