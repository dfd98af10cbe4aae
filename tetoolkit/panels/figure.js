// Runs in the browser when a panel's figure is first drawn. It adds what widgets cannot do:
// saving the panel as an image, clicks on a table's rows, and the keys that move a figure's outline
// or a slider.

const PIXELS_PER_POINT = 3
const LEFT_OUT = ".te-equations, .te-findings, .te-hint"
const MARGIN = 8  // pixels around a saved image
const ENDS = {Home: "min", End: "max"}
const ARROWS = {ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1]}

function svgElement(name, attributes) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", name)
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value)
  return element
}

// The lines into which the browser has broken a text node, each with its place.
function linesOf(node) {
  const lines = [], range = new Range()
  for (const word of node.data.matchAll(/\S+/g)) {
    range.setStart(node, word.index)
    range.setEnd(node, word.index + word[0].length)
    const box = range.getBoundingClientRect()
    const line = lines.at(-1)
    if (line?.box.top != box.top) lines.push({box, text: word[0]})
    else [line.text, line.box.width] = [`${line.text} ${word[0]}`, box.right - line.box.left]
  }
  return lines
}

// SVG copies of a node and its children: Bokeh's own export for figures, else fills and text.
function* copiesOf(node, figures) {
  if (node.nodeType == Node.TEXT_NODE) {
    const {color, fontSize, fontWeight} = getComputedStyle(node.parentElement)
    const font = {"font-size": fontSize, "font-weight": fontWeight, "font-family": "sans-serif"}
    for (const {box, text} of linesOf(node)) {
      const place = {x: box.left, y: box.top + 0.8 * box.height, textLength: box.width}
      const line = svgElement("text", {...place, ...font, fill: color})
      yield Object.assign(line, {textContent: text})
    }
  } else if (node instanceof Element && getComputedStyle(node).display != "none") {
    if (node.matches(`${LEFT_OUT}, details > :not(summary)`)) return
    const {left: x, top: y, width, height} = node.getBoundingClientRect()
    if (figures.has(node)) {
      const group = svgElement("g", {transform: `translate(${x} ${y})`})
      group.innerHTML = figures.get(node).export("svg").ctx.get_serialized_svg(true)
      yield group
      return
    }
    const {backgroundColor: fill, borderRadius} = getComputedStyle(node)
    if (fill != "rgba(0, 0, 0, 0)")
      yield svgElement("rect", {x, y, width, height, fill, rx: parseFloat(borderRadius)})
    for (const child of node.childNodes) yield* copiesOf(child, figures)
  }
}

// Until a run has ended, some plots show the run before it.
async function finished(panel) {
  const pause = () => new Promise(resolve => setTimeout(resolve, 200))
  do await pause()
  while (panel.isConnected && panel.querySelector(".te-status[data-state=working]"))
  await pause()
}

async function save(button) {
  const panel = button.closest(".te-panel"), format = button.dataset.teSave
  button.disabled = true
  await finished(panel)
  button.disabled = false
  const main = panel.querySelector(".te-main")
  if (!main.checkVisibility()) return
  panel.classList.add("te-saving")
  const {left, top, width, height} = main.getBoundingClientRect()
  const page = {x: left - MARGIN, y: top - MARGIN, width: width + 2 * MARGIN, height: height + 2 * MARGIN}
  const svg = svgElement("svg", {width: page.width, height: page.height})
  svg.setAttribute("viewBox", Object.values(page).join(" "))
  const figures = new Map(Bokeh.index.roots.map(view => [view.el, view]))
  svg.append(svgElement("rect", {...page, fill: "white"}), ...copiesOf(main, figures))
  panel.classList.remove("te-saving")
  let file = new Blob([new XMLSerializer().serializeToString(svg)], {type: "image/svg+xml"})
  if (format == "png") {
    const image = Object.assign(new Image(), {src: URL.createObjectURL(file)})
    await image.decode()
    const size = [page.width, page.height].map(side => Math.round(side * PIXELS_PER_POINT))
    const canvas = new OffscreenCanvas(...size)
    canvas.getContext("2d").drawImage(image, 0, 0, ...size)
    file = await canvas.convertToBlob()
  }
  const name = panel.querySelector(".te-title").textContent.toLowerCase().replace(/\W+/g, "-")
  const link = {href: URL.createObjectURL(file), download: `${name || "panel"}.${format}`}
  Object.assign(document.createElement("a"), link).click()
}

// A slider's own Home and End go to the ends that it had when it was made.
function jumpToEnd(event) {
  const handle = event.target.closest?.(".te-panel .noUi-handle")
  if (!handle || !(event.key in ENDS)) return
  const slider = handle.closest(".noUi-target").noUiSlider
  slider.setHandle(Number(handle.dataset.handle), slider.options.range[ENDS[event.key]], true)
  event.preventDefault()
  event.stopPropagation()
}

function listenToPage() {
  addEventListener("click", ({target}) => {
    if (target.dataset?.teSave) save(target)
    const row = target.closest?.(".te-links tr")?.querySelector("[data-te-cell]")
    const matrix = Bokeh.index.roots.find(view => row?.closest(".te-overview").contains(view.el) && view.model.name == "matrix")
    if (matrix) matrix.model.tags = ["cell", ...JSON.parse(row.dataset.teCell), Date.now()]
  })
  // JupyterLab would take plain keys for its own commands, such as moving to the next cell.
  addEventListener("keydown", event => {
    const isCommand = event.ctrlKey || event.metaKey || event.shiftKey || event.key == "Escape"
    event.target.closest?.(".te-panel")?.toggleAttribute("data-lm-suppress-shortcuts", !isCommand)
  }, true)
  addEventListener("keydown", jumpToEnd, true)
}

export default function ({root, takes_keys}) {
  if (!window.tetoolkitListens) listenToPage()
  window.tetoolkitListens = true
  const el = Bokeh.index.find_one(root)?.el  // none if a newer drawing has replaced this one
  root.tags = ["drawn", Date.now()]
  if (!takes_keys || !el) return
  el.tabIndex = 0
  el.setAttribute("aria-label", `${root.name}: choose a cell with the arrow keys`)
  el.addEventListener("keydown", event => {
    if (!(event.key in ARROWS)) return
    event.preventDefault()
    root.tags = ["step", ...ARROWS[event.key], event.timeStamp]
  })
}
