// Draws the figures that marks.py describes, when their animal is first opened.
"use strict";

const AXIS_ROOM = 80;

function add(parent, tag, className, text = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), {className, textContent: text}));
}

async function unpack(base64) {
  const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

const withGaps = (values) => values.map((value) => value ?? NaN);

// One outline for each stretch of a band between its gaps: along the top, and back along the bottom.
function outlines({x, y, top}) {
  const xs = [], ys = [];
  for (let start = 0, end = 0; end <= x.length; end++) {
    if (end < x.length && x[end] !== null) continue;
    xs.push([...x.slice(start, end), ...x.slice(start, end).reverse()]);
    ys.push([...top.slice(start, end), ...y.slice(start, end).reverse()]);
    start = end + 1;
  }
  return {xs, ys};
}

function drawMark(plot, mark) {
  const {colour: color, alpha, size} = mark;
  const data = mark.kind === "band" ? outlines(mark) : {x: withGaps(mark.x), y: withGaps(mark.y)};
  if (mark.text) data.text = mark.text;
  const columns = Object.fromEntries(Object.keys(data).map((field) => [field, {field}]));
  const common = {source: new Bokeh.ColumnDataSource({data}), color, alpha};
  switch (mark.kind) {
    case "band":
      return plot.patches({...columns, ...common, line_color: null});
    case "line":
      return plot.line({...columns, ...common, line_width: size});
    case "text":
      return plot.text({
        ...columns, ...common, text_font_size: `${size}px`, text_align: "center", text_baseline: "middle",
      });
    case "dots": {
      const dots = plot.scatter({x: columns.x, y: columns.y, ...common, size, marker: mark.marker, line_color: null});
      if (mark.text) plot.add_tools(new Bokeh.HoverTool({renderers: [dots], tooltips: "@text"}));
    }
  }
}

function styleAxis(axis, {label, ticks}) {
  axis.setv({
    axis_label: label, axis_label_text_font_style: "normal", minor_tick_line_color: null,
    major_tick_in: 0, major_tick_out: 4, axis_line_color: "#777", major_tick_line_color: "#777",
  });
  if (ticks) {
    axis.ticker = new Bokeh.FixedTicker({ticks: ticks.map(([at]) => at)});
    axis.major_label_overrides = new Map(ticks);
  } else {
    axis.ticker.desired_num_ticks = 4;
  }
}

const rangeOf = ({limits: [start, end]}) => new Bokeh.Range1d({start, end});

function drawPanel(panel, xRange) {
  const zoom = new Bokeh.BoxZoomTool({dimensions: "width"});
  const plot = Bokeh.Plotting.figure({
    x_range: xRange, y_range: rangeOf(panel.y), frame_width: panel.width, frame_height: panel.height,
    min_border_left: AXIS_ROOM, min_border_right: 10, outline_line_color: null,
    tools: [zoom], toolbar_location: null,
  });
  plot.toolbar.active_drag = zoom;
  plot.center = [];
  styleAxis(plot.below[0], panel.x);
  styleAxis(plot.left[0], panel.y);
  panel.marks.forEach((mark) => drawMark(plot, mark));
  return plot;
}

function drawLegend(holder, marks) {
  const legend = add(holder, "div", "legend");
  for (const [label, mark] of new Map(marks.filter((m) => m.label).map((m) => [m.label, m]))) {
    const entry = add(legend, "span", "");
    add(entry, "i", mark.kind === "line" ? "line" : mark.marker).style.background = mark.colour;
    entry.append(label);
  }
}

async function drawFigure(holder, figure) {
  const panels = figure.flat(), first = panels.find((panel) => panel.linked);
  const shared = first && rangeOf(first.x), plots = new Bokeh.Document(), places = [];
  // The old figure keeps its room until the new one is there, so that the page does not jump.
  holder.style.minHeight = `${holder.offsetHeight}px`;
  holder.replaceChildren();
  drawLegend(holder, panels.flatMap((panel) => panel.marks));
  for (const rowOfPanels of figure) {
    const row = add(holder, "div", "row");
    for (const panel of rowOfPanels) {
      const cell = add(row, "div", "panel"), range = panel.linked ? shared : rangeOf(panel.x);
      if (panel.title) add(cell, "div", "panel-title", panel.title);
      cell.ondblclick = () => range.setv({start: panel.x.limits[0], end: panel.x.limits[1]});
      plots.add_root(drawPanel(panel, range));
      places.push(add(cell, "div", ""));
    }
  }
  const earlier = holder.views;
  holder.views = Bokeh.embed.add_document_standalone(plots, holder, places);
  (await earlier)?.clear();
  await holder.views;
}

async function drawAnimal(section) {
  if (!section.open || section.dataset.drawn) return;
  section.dataset.drawn = "started";
  const figures = await unpack(section.querySelector("script").textContent);
  const choice = section.querySelector("select");
  const draw = (holder) => {
    const name = holder.dataset.figure;
    return drawFigure(holder, name === "sessions" ? figures[name][choice.selectedIndex] : figures[name]);
  };
  choice.onchange = () => draw(section.querySelector("[data-figure=sessions]"));
  for (const button of section.querySelectorAll("[data-step]")) {
    button.onclick = () => {
      choice.selectedIndex = (choice.selectedIndex + Number(button.dataset.step) + choice.length) % choice.length;
      choice.onchange();
    };
  }
  for (const holder of section.querySelectorAll(".figure")) await draw(holder);
  section.dataset.drawn = "finished";
}

function openLinkedAnimal() {
  const section = document.getElementById(location.hash.slice(1));
  if (section) section.open = true;
}

for (const section of document.querySelectorAll(".animal")) {
  section.ontoggle = () => drawAnimal(section);
  drawAnimal(section);
}
window.onhashchange = openLinkedAnimal;
openLinkedAnimal();
