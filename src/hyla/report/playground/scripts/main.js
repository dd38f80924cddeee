// Starts the page, and keeps its figures in step with the screen.

const playground = new Playground();
connectControls(playground);
showWords(playground.language);
playground.loadLesson("goodWindow");

const resizing = new ResizeObserver(() => {
  if (!playground.stage.pen.fitsCanvas || !playground.trace.pen.fitsCanvas) playground.layOut();
});
resizing.observe(byId("stage"));
resizing.observe(byId("trace"));

matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => playground.layOut());

reducedMotion.addEventListener("change", () => {
  if (reducedMotion.matches && playground.player.isPlaying) playground.togglePlay();
});

// A window dragged to another screen keeps its size but may change its density.
function followPixelDensity() {
  const onChange = () => {
    playground.layOut();
    followPixelDensity();
  };
  matchMedia(`(resolution: ${devicePixelRatio}dppx)`).addEventListener("change", onChange, { once: true });
}
followPixelDensity();
