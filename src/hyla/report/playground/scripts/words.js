// Every word on the page, in English and Brazilian Portuguese. The two tables have the same keys.

const ENGLISH = {
  title: "Sampler playground",
  lead: "The grid knows the answer, in green. Watch a sampler find it, in blue, one step at a time.",
  otherLanguage: "Português",
  lessonsLabel: "Lessons",
  lessons: {
    goodWindow: "A good window",
    narrowWindow: "Too narrow",
    wideWindow: "Too wide",
    onePeak: "Stuck on a peak",
    bothPeaks: "Coupled chains",
    trajectories: "HMC glides",
    divergences: "Divergences",
  },
  controlsLabel: "Controls",
  play: "Play",
  pause: "Pause",
  step: "One step",
  skip: "+1,000",
  reset: "Reset",
  seed: "Seed",
  sliders: {
    windowWidth: "Step size: window width δ",
    lambda: "Heat λ",
    stepSize: "Step size ε",
    leapfrogSteps: "Leapfrog steps",
    speed: "Speed, in steps a second",
  },
  posterior: "Posterior",
  posteriors: {
    heights: {
      name: "Heights",
      axes: ["mean μ (cm)", "SD σ (cm)"],
      story: `Thirty adult heights are Normal(μ, σ), with the priors μ ~ Normal(160, 20) and
        σ ~ Exponential(rate 0.1). The posterior is one smooth hill: the easy case.`,
    },
    peaks: {
      name: "Two peaks",
      axes: ["x", "y"],
      story: `One peak holds 30% of the probability and the other 70%, with a deep valley between.
        Posteriors over trees often have such islands.`,
    },
    banana: {
      name: "Banana",
      axes: ["x", "y"],
      story: `The two parameters depend on each other along a thin, bent ridge. A blind step falls off it
        unless it is short, and short steps take long to travel it.`,
    },
    funnel: {
      name: "Funnel",
      axes: ["group effect θ", "log τ"],
      story: `The heart of a hierarchical model: θ ~ Normal(0, τ), with τ ~ half-Normal(0, 1). No step size
        suits both the mouth and the neck. The cure is to sample θ/τ in place of θ.`,
    },
  },
  sampler: "Sampler",
  samplers: {
    metropolis: {
      name: "Metropolis",
      story: `Propose any point in a window of width δ around the chain. Go there if the posterior is higher;
        if it is lower, go with probability new/old. After a rejection the old point counts again.`,
    },
    coupled: {
      name: "Coupled chains",
      story: `Four Metropolis chains run together. Chain i sees the posterior raised to the power
        1/(1 + λi), which flattens it: a hot chain roams about as far as its outline. After each step two
        neighbours may swap places. Only the cold chain, i = 0, is recorded.`,
    },
    hmc: {
      name: "HMC",
      story: `Hamiltonian Monte Carlo turns the hill into a bowl, flicks a puck at random and follows it in
        leapfrog steps of size about ε. Its energy should stay the same. Where the bowl curves too sharply
        for ε, the energy explodes and the path flies off: a divergence.`,
    },
  },
  stageLabel: "The posterior and its marginals, with the sampler's draws",
  keys: {
    grid: "Grid's answer",
    draws: "Draws",
    window: "Window",
    hot: "Hot chains and their range",
    swap: "Swap",
    path: "Leapfrog path",
    rejected: "Rejected",
    divergence: "Divergence",
  },
  clickHint: "Click to start the chain elsewhere",
  trace: "Trace",
  traceNote: "the latest steps, over the grid's 95% interval",
  traceLabel: "Each parameter's value at the latest steps",
  burnIn: "burn-in",
  numbersLabel: "The sampler against the grid",
  tiles: { steps: "Steps", acceptance: "Accepted", ess: "ESS", divergences: "Divergent" },
  heats: "Heats",
  heatsNote: "and the swap rates between them",
  grid: "Grid",
  meanOf: "Mean of",
  sdOf: "SD of",
  regions: { smallPeak: "Small peak's weight", largePeak: "Large peak's weight" },
  reading: "Reading the page",
  restarting: "Starting again",
  readingStory: `The contours hold 50%, 80%, 95% and 99% of the posterior. The first tenth of a run is
    burn-in, left out of histograms and estimates. ESS, the effective sample size, is how many independent
    draws the run is worth, for its worse parameter. A mark on the edge lies beyond the picture.`,
  hint: `Click the surface, or focus it and press the arrow keys, to restart the chain at another point.
    The same seed gives the same run, and a run ends at 100,000 steps.`,
  advice: {
    metropolis: "Each step tries a point in the window: uphill is always accepted, downhill only sometimes.",
    coupled: "Three hot chains roam a flattened posterior, and now and then swap places with the cold one.",
    hmc: "Each step flicks a puck at random and lets the slope steer it; where it stops is the next draw.",
    tooNarrow: "Nearly every step is accepted, but each is so small that the chain crawls: widen the window.",
    tooWide: "Most proposals land far downhill and are rejected, so the chain sits still: narrow the window.",
    stuck: "The chain looks healthy, but it cannot cross the valley to the other peak: try coupled chains.",
    notCrossed: "No hot chain has brought the other peak to the cold one yet: wait, or raise the heat.",
    tooHot: "The heats are so far apart that the cold chain seldom accepts a swap: lower the heat.",
    crossing: "Hot chains cross the valley, and swaps take the cold one along: watch the weights settle.",
    weighsBoth: "Thanks to the swaps, the cold chain spends the right share of its time on each peak.",
    diverges: "Paths diverge: the steps are too long to follow the curve and fly off, so cut the step size.",
    divergesInNeck: "Paths diverge: the neck is too tight for the step size, so they fly off and miss it.",
    coarseSteps: "The leapfrog steps are too coarse, so many paths are rejected: cut the step size.",
    shortPaths: "The paths end before they get anywhere: take more leapfrog steps, or longer ones.",
    gliding: "The paths bend with the posterior, so even distant proposals are usually accepted.",
    fewDraws: "The acceptance rate is healthy: let the chain run until the ESS passes 200.",
    disagrees: "The run looks healthy, yet it disagrees with the grid: it is not visiting every part fairly.",
    agrees: "The draws now agree with the grid, and the longer the run, the closer they will come.",
  },
};

const PORTUGUESE = {
  title: "Laboratório de amostradores",
  lead: "A grade sabe a resposta, em verde. Veja um amostrador encontrá-la, em azul, passo a passo.",
  otherLanguage: "English",
  lessonsLabel: "Lições",
  lessons: {
    goodWindow: "Uma boa janela",
    narrowWindow: "Estreita demais",
    wideWindow: "Larga demais",
    onePeak: "Presa num pico",
    bothPeaks: "Cadeias acopladas",
    trajectories: "O HMC desliza",
    divergences: "Divergências",
  },
  controlsLabel: "Controles",
  play: "Rodar",
  pause: "Pausar",
  step: "Um passo",
  skip: "+1.000",
  reset: "Reiniciar",
  seed: "Semente",
  sliders: {
    windowWidth: "Tamanho do passo: largura da janela δ",
    lambda: "Aquecimento λ",
    stepSize: "Tamanho do passo ε",
    leapfrogSteps: "Passos de leapfrog",
    speed: "Velocidade, em passos por segundo",
  },
  posterior: "Posteriori",
  posteriors: {
    heights: {
      name: "Alturas",
      axes: ["média μ (cm)", "DP σ (cm)"],
      story: `Trinta alturas de adultos seguem uma Normal(μ, σ), com as prioris μ ~ Normal(160; 20) e
        σ ~ Exponencial(taxa 0,1). A posteriori é um único morro suave: o caso fácil.`,
    },
    peaks: {
      name: "Dois picos",
      axes: ["x", "y"],
      story: `Um pico tem 30% da probabilidade e o outro, 70%, com um vale fundo entre eles.
        Posterioris de árvores costumam ter ilhas assim.`,
    },
    banana: {
      name: "Banana",
      axes: ["x", "y"],
      story: `Os dois parâmetros dependem um do outro ao longo de uma crista fina e curva. Um passo às cegas
        cai dela, a menos que seja curto, e passos curtos demoram a percorrê-la.`,
    },
    funnel: {
      name: "Funil",
      axes: ["efeito do grupo θ", "log τ"],
      story: `O núcleo de um modelo hierárquico: θ ~ Normal(0; τ), com τ ~ meia-Normal(0; 1). Nenhum tamanho
        de passo serve tanto para a boca quanto para o gargalo. A solução é amostrar θ/τ em vez de θ.`,
    },
  },
  sampler: "Amostrador",
  samplers: {
    metropolis: {
      name: "Metropolis",
      story: `Proponha um ponto qualquer numa janela de largura δ em torno da cadeia. Se ali a posteriori for
        mais alta, vá; se for mais baixa, vá com probabilidade nova/antiga. Após uma rejeição, o ponto
        antigo conta de novo.`,
    },
    coupled: {
      name: "Cadeias acopladas",
      story: `Quatro cadeias de Metropolis rodam juntas. A cadeia i vê a posteriori elevada a 1/(1 + λi), o
        que a achata: uma cadeia quente passeia até perto do contorno da sua cor. Após cada passo, duas
        vizinhas podem trocar de lugar. Só a cadeia fria, i = 0, é registrada.`,
    },
    hmc: {
      name: "HMC",
      story: `O Monte Carlo hamiltoniano transforma o morro numa tigela, lança um disco ao acaso e o segue em
        passos de leapfrog de tamanho próximo de ε. A energia deveria se conservar. Onde a curva é fechada
        demais para ε, a energia explode e a trajetória dispara: uma divergência.`,
    },
  },
  stageLabel: "A posteriori e suas marginais, com as amostras",
  keys: {
    grid: "Resposta da grade",
    draws: "Amostras",
    window: "Janela",
    hot: "Cadeias quentes e seu alcance",
    swap: "Troca",
    path: "Trajetória",
    rejected: "Rejeitada",
    divergence: "Divergência",
  },
  clickHint: "Clique para partir de outro ponto",
  trace: "Traço",
  traceNote: "os últimos passos, sobre o intervalo de 95% da grade",
  traceLabel: "O valor de cada parâmetro nos últimos passos",
  burnIn: "burn-in",
  numbersLabel: "O amostrador comparado à grade",
  tiles: { steps: "Passos", acceptance: "Aceitação", ess: "ESS", divergences: "Divergências" },
  heats: "Potências",
  heatsNote: "e as taxas de troca entre elas",
  grid: "Grade",
  meanOf: "Média de",
  sdOf: "DP de",
  regions: { smallPeak: "Peso do pico menor", largePeak: "Peso do pico maior" },
  reading: "Como ler a página",
  restarting: "Recomeçar",
  readingStory: `Os contornos contêm 50%, 80%, 95% e 99% da posteriori. O primeiro décimo da corrida é o
    burn-in, que fica fora dos histogramas e das estimativas. O ESS, ou tamanho efetivo da amostra, diz
    quantas amostras independentes a corrida vale, no pior parâmetro. Uma marca na borda indica um ponto
    fora da figura.`,
  hint: `Clique na superfície, ou selecione-a e use as setas, para reiniciar a cadeia em outro ponto.
    A mesma semente dá a mesma corrida, e uma corrida termina em 100.000 passos.`,
  advice: {
    metropolis: "Cada passo tenta um ponto da janela: subidas são sempre aceitas; descidas, só às vezes.",
    coupled: "Três cadeias quentes percorrem uma posteriori achatada e às vezes trocam de lugar com a fria.",
    hmc: "Cada passo lança um disco ao acaso e deixa o relevo guiá-lo; onde ele para é a próxima amostra.",
    tooNarrow: "Quase todo passo é aceito, mas é tão curto que a cadeia se arrasta: alargue a janela.",
    tooWide: "Quase toda proposta cai morro abaixo e é rejeitada, e a cadeia fica parada: estreite a janela.",
    stuck: "A cadeia parece saudável, mas não cruza o vale até o outro pico: tente as cadeias acopladas.",
    notCrossed: "Nenhuma cadeia quente trouxe ainda o outro pico à fria: espere ou aumente o aquecimento.",
    tooHot: "As potências são tão distantes que a cadeia fria quase não aceita trocas: reduza o aquecimento.",
    crossing: "As cadeias quentes cruzam o vale e as trocas levam a fria junto: veja os pesos se acertarem.",
    weighsBoth: "Graças às trocas, a cadeia fria passa em cada pico a fração certa do tempo.",
    diverges: "As trajetórias divergem: os passos são longos demais para seguir a curva, então reduza-os.",
    divergesInNeck: "As trajetórias divergem: o gargalo é fino demais para o passo, e fica sem amostras.",
    coarseSteps: "O leapfrog não conserva a energia, e muitas trajetórias são rejeitadas: reduza o passo.",
    shortPaths: "As trajetórias acabam antes de ir longe: use mais passos de leapfrog, ou passos maiores.",
    gliding: "As trajetórias se curvam com a posteriori, e até propostas distantes costumam ser aceitas.",
    fewDraws: "A taxa de aceitação está boa: deixe a cadeia rodar até o ESS passar de 200.",
    disagrees: "A corrida parece saudável, mas discorda da grade: não visita cada parte na proporção certa.",
    agrees: "As amostras já concordam com a grade e, quanto mais longa a corrida, mais perto chegarão.",
  },
};

const WORDS = { en: ENGLISH, "pt-BR": PORTUGUESE };

/** The first of the reader's languages that the page speaks. */
function preferredLanguage(tags) {
  const known = tags.find((tag) => /^(en|pt)\b/i.test(tag)) ?? "en";
  return /^pt/i.test(known) ? "pt-BR" : "en";
}

/** One language's words and its way of writing numbers. */
class Language {
  #formats = new Map();

  constructor(tag) {
    this.tag = tag;
    this.words = WORDS[tag];
  }

  get other() {
    return new Language(this.tag === "en" ? "pt-BR" : "en");
  }

  /** The words at a path such as "sliders.speed". */
  lookUp(path) {
    return path.split(".").reduce((table, key) => table[key], this.words);
  }

  /** With that many decimals or, if none are asked for, as many as it needs. */
  number(value, decimals) {
    if (!Number.isFinite(value)) return "–";
    if (!this.#formats.has(decimals)) {
      const digits = { minimumFractionDigits: decimals, maximumFractionDigits: decimals };
      this.#formats.set(decimals, new Intl.NumberFormat(this.tag, { ...digits, roundingMode: "halfEven" }));
    }
    const text = this.#formats.get(decimals).format(value);
    return text.replace("-", /[1-9]/.test(text) ? "−" : "");
  }

  percent(share) {
    return Number.isFinite(share) ? `${this.number(100 * share, 0)}%` : "–";
  }
}
