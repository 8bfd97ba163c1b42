// Printing. Plots and formulas are laid out in pixels, so they are redrawn for the paper's width.

// Fits A4 and Letter within the margins of report.css.
const PRINT_WIDTH = "680px";

function listenToPrinting() {
  const mapFrame = mainPlot.element.parentElement;
  let screenRanges;
  // No observer runs before the page is printed. Plotly draws synchronously.
  const setPrintLayout = (isPrinting) => {
    if (isPrinting) screenRanges = mainPlot.ranges;
    document.documentElement.classList.toggle("printing", isPrinting);
    document.body.style.width = isPrinting ? PRINT_WIDTH : "";
    mapFrame.style.height = isPrinting && data.axisNames.length > 1 ? "480px" : "";
    for (const plot of plots) Object.assign(plot, { isVisible: true }).updatePlot();
    if (!isPrinting) mainPlot.setRanges(screenRanges);
    drawFront(formulaSize);
    renderFormulas(formulaSize, isPrinting && formulaMode === "typeset" ? null : formulaMode);
    if (isPrinting) for (const details of document.querySelectorAll("#formulas details")) details.open = true;
  };
  addEventListener("beforeprint", () => setPrintLayout(true));
  addEventListener("afterprint", () => setPrintLayout(false));
}
