// The main figure: the surface, the sampler on it and a marginal on two of its sides.

class Stage {
  /** Made anew whenever the size, colours, language, posterior or heats change. */
  constructor(canvas, settings, grid, language) {
    const posterior = POSTERIORS[settings.posterior];
    this.pen = new Pen(canvas);
    const { width, height } = this.pen;
    const room = clamp(width / 9, 40, 78);
    const edges = { left: 42, top: room, right: width - room, bottom: height - 37 };
    this.frame = new Frame(edges, posterior.axes.map((axis) => axis.view));
    this.marginals = grid.axes.map((gridAxis, axis) => new Marginal(this.frame, axis, room, gridAxis));

    // What does not move is drawn once.
    this.backdrop = new Pen(document.createElement("canvas"), width, height);
    drawAxes(this.backdrop, this.frame, language.words.posteriors[settings.posterior].axes, language);
    drawSurface(this.backdrop, this.frame, posterior, grid);
    if (settings.sampler === "coupled") drawHotRanges(this.backdrop, this.frame, grid, settings.lambda);
    if (width > ROOMY_WIDTH) {
      this.backdrop.text(language.words.clickHint, [edges.right - 14, edges.bottom - 20], { align: "right" });
    }
  }

  draw(run, summary, progress) {
    const { pen } = this;
    pen.clear();
    pen.context.drawImage(this.backdrop.canvas, 0, 0, pen.width, pen.height);
    this.marginals.forEach((marginal, axis) => marginal.draw(pen, summary.parameters[axis].histogram));
    new MovePainter(pen, this.frame, run, progress).draw();
  }
}
