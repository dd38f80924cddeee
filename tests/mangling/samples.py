"""Valid inputs of each kind, and what a user does with them. Files are named from the working folder."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import hyla
from hyla.methods.registry import prepare


@dataclass(frozen=True)
class Sample:
    """One of `files` is mangled, and none of `beside`. A mapping in place of a text is a zipped file."""

    use: Callable[[], object]
    files: Mapping[str, str | Mapping[str, str]]
    beside: Mapping[str, str] = field(default_factory=dict)


def _check(model):
    prepare(model, seed=1).try_start()


def _typed(name):
    """As Python gets an argument from the command line."""
    return Path(name).read_bytes().decode(errors="surrogateescape")


def _stan(data):
    return lambda: _check(hyla.StanModel("model.stan", data))


def _jags(data):
    return lambda: _check(hyla.JagsModel("model.bug", data))


def _formula(table="table.csv"):
    return lambda: _check(hyla.FormulaModel(_typed("formula"), table, _typed("family"), _typed("priors")))


def _phylo(*arguments, **options):
    return lambda: _check(hyla.PhyloModel(*arguments, **options))


def _summary(*paths):
    return lambda: str(hyla.load(*paths))


_REGRESSION = """data {
  int<lower=0> N; int<lower=1> J;
  array[N] int<lower=1, upper=J> g;
  matrix[N, 2] X;
  vector[N] y;
}
parameters { vector[2] b; vector[J] a; real<lower=0> s; }
model {
  s ~ exponential(1); // a comment
  y ~ normal(X * b + a[g], s);
}
"""
_JSON = '{"N": 3, "J": 2, "g": [1, 2, 1],\n"X": [[1, 0.5], [1, -2e-1], [1, 3]],\n"y": [0.1, 2, -1.5],\n"t": {"1": 2, "2": [0.5, "Inf"]}}'
_DUMP = "# from R\nN <- 3L\n`J` <- 2\ng <- c(1:2, 1)\nX <- structure(c(1, 1, 1, 0.5, -2e-1, 3), .Dim = c(3, 2))\ny <- c(0.1, 2, -1.5)\n"
_BUGS = "list(N = 3, J = 2, g = c(1, 2, 1), y = c(0.1, 2, -1.5),\nX = structure(.Data = c(1, 0.5, 1, -0.2, 1, 3), .Dim = c(3, 2)))"
_WITH_FUNCTIONS = """functions {
#include parts.stan
}
data { int N; vector[N] y; tuple(int, array[2] real) t; }
transformed data { int K = 2; real m = mean(y[1:2]) / 2; }
parameters { real<lower=-1, upper=m + 3> a; }
model {
  for (n in 1:N) { if (y[n] > 0 && t.1 == K) y[n] ~ own(a); else target += -twice(a) ^ 2; }
  a ~ normal(0, 1) T[-1, ];
}
generated quantities { array[K] real z = normal_rng({a, 1.0}, 2); int k = K %/% 2 + (a > 0 ? 1 : 0); }
"""
_PARTS = "real twice(real x) { return 2 * x; }\nreal own_lpdf(real y, real m) { /* half */ return -0.5 * square(y - m); }\n"
_CONTAINERS = """parameters { simplex[3] p; ordered[2] c; array[2] row_vector<offset=1, multiplier=2>[2] r; }
transformed parameters { matrix[2, 2] M = append_row(r[1], r[2])' + diag_matrix(rep_vector(1, 2)); }
model {
  vector[3] v = [1, 2, 3]';
  v[2:3] = head(v, 2) .* c;
  p ~ dirichlet(rep_vector(2, 3));
  2 ~ categorical(p);
  target += std_normal_lpdf(to_vector(M) | ) - dot_self(segment(v, 2, 2)) - M[:, 1][2];
}
"""
_OLDER = """data { int N; real y[N]; }  # as it was once written
parameters { real mu; real<lower=0> s; }
model { real d[3, 1]; d[1, 1] <- mu; increment_log_prob(-s); y ~ cauchy(d[1, 1], s); if (s > 100) reject("s is ", s); }
"""

_WITH_GAPS = "N <- 3\ng <- c(1, 2, NA)\nx <- c(0.5, -1, 2)\ny <- structure(c(1, 0, NA, 2, 0, 1), dim = 3:2)\n"
_RECTANGLE = "g[] x[] y[,1] y[,2]\n1 0.5 1 2\n2 -1 0 0\nNA 2 NA 1\nEND\n"
_BUGS_PROGRAMS = [
    """model {  # a comment
  for (k in 1:2) { a[k] ~ dnorm(0, 1.0E-2) T(-3, ) }
  for (i in 1:N) {
    g[i] ~ dcat(c(1, 2)); z[i] ~ dbern(0.5); n[i] ~ dpois(z[i] * 3)
    logit(p[i]) <- a[g[i]] + x[i] / 2
    for (j in 1:2) { y[i, j] ~ dbin(p[i], n[i]) }
  }
  total <- sum(n[1:N])
}""",
    """var m[2], S[2, 2];
data { for (i in 1:N) { late[i] <- step(x[i]) }; I[1, 1:2] <- c(1, 0); I[2, 1:2] <- c(0, 1) }
model {
  m ~ dmnorm(rep(0, 2), Omega); Omega ~ dwish(I, 3); S <- inverse(Omega); w[1:2] ~ ddirch(c(1, 1))
  for (i in 1:N) { late[i] ~ dinterval(t[i], 1); t[i] ~ dweib(1, exp(inprod(m, w))); x[i] ~ dt(m %*% w, 1, 4) }
}""",
    """model {
  r ~ dunif(0, 1); n[1] ~ dpois(2); s <- sort(c(r, 0.5))
  for (i in 2:N) { n[i] ~ dpois(0.5 + n[i - 1]^1) I(, 50) }
  for (i in 1:N) { y[i, 2] ~ dbin(ifelse(i > 1, s[1], max(s)), n[i]) }
  y[1, 1] ~ dsum(a, b); a ~ dbin(r, 2); b ~ dbern(r)
}""",
]

_ROWS = [
    ["y", "x", "k", "n", "g", "Peso (kg)"],
    *([f"{1 + n * 7 % 11 / 4}", f"{n / 2}", f"{n % 3 + 1}", "5", "abé"[n // 4], f"{60 + n * n}"] for n in range(12)),
]  # fmt: skip
_CSV = "".join(",".join(row) + "\n" for row in _ROWS)
_BRAZILIAN = (
    "Medidas;\r\n\r\n" + _CSV.replace(",", ";").replace(".", ",").replace("é", '"é"') + "\nFonte: IBGE\n"
)
_FORMULAS = [
    ("y ~ x * g + poly(peso, 2) + offset(log(n)) - 1", "student", "b ~ normal(0, 1)"),
    ("k | trials(n) ~ I(x^2 > 1) + (1 + x || g)", 'binomial(link = "probit")', "prior(exponential(2), class = sd, group = g)"),
    ("bf(y | trunc(lb = 0) + weights(n) ~ scale(x), sigma ~ factor(k))", "gaussian()", 'c(set_prior("normal(0, 4 / 2)", class = "b", lb = 0), prior(constant(1), Intercept))'),
    ("bf(y ~ a * exp(b * x / 10), a + b ~ 1, nl = TRUE)", "Gamma(log)", "prior(uniform(0, 2), nlpar = a) + prior(student_t(3, 0, 1), nlpar = b)"),
    ("y | cens(k == 1) ~ s(x, k = 4) + mo(k)", "lognormal", "simo ~ dirichlet(c(1, 2))"),
    ("k ~ relevel(g, ref = 'b') + (x + `Peso (kg)`)^2", "cumulative(logit)", "Intercept ~ normal(0, 2)"),
]  # fmt: skip
_PLAIN_FORMULA = {"formula": "y ~ x + g + peso", "family": "gaussian", "priors": "b ~ normal(0, 1)"}
_COLUMNS = "data { int N; int K; vector[N] y; array[N] int<lower=1, upper=K> k; } parameters { real m; } model { y ~ normal(m, K); }"


def _xlsx_cell(name, text):
    if text[0].isdigit():
        return f'<c r="{name}"><v>{text}</v></c>'
    if text == "a":
        return f'<c r="{name}" t="s"><v>0</v></c>'
    return f'<c r="{name}" t="inlineStr"><is><t>{text}</t></is></c>'


def xlsx_parts(rows=_ROWS, more=""):
    cells = "".join(
        f'<row r="{line}">{"".join(_xlsx_cell(f"{column}{line}", text) for column, text in zip("ABCDEF", row, strict=False))}</row>\n'
        for line, row in enumerate(rows, 1)
    )
    kind = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    return {
        "_rels/.rels": f'<Relationships><Relationship Id="r" Type="{kind}/officeDocument" Target="xl/workbook.xml"/></Relationships>',
        "xl/_rels/workbook.xml.rels": f'<Relationships><Relationship Id="r1" Type="{kind}/worksheet" Target="worksheets/sheet1.xml"/></Relationships>',
        "xl/workbook.xml": f'<workbook xmlns:r="{kind}"><sheets><sheet name="a" sheetId="1" r:id="r1"/></sheets></workbook>',
        "xl/sharedStrings.xml": '<sst count="4" uniqueCount="1"><si><t>a</t></si></sst>',
        "xl/worksheets/sheet1.xml": f'<worksheet><dimension ref="A1:F13"/><sheetData>{cells}{more}</sheetData><mergeCells count="1"><mergeCell ref="E2:E3"/></mergeCells></worksheet>',
    }


def ods_parts(rows=_ROWS, down=1, across=1):
    def cell(text):
        value = (
            f'"float" office:value="{text}">' if text[0].isdigit() else f'"string"><text:p>{text}</text:p>'
        )
        return f'<table:table-cell table:number-columns-repeated="{across}" office:value-type={value}</table:table-cell>'

    table = "".join(
        f'<table:table-row table:number-rows-repeated="{down}">{"".join(map(cell, row))}</table:table-row>\n'
        for row in rows
    )
    return {
        "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
        "META-INF/manifest.xml": "<manifest:manifest/>",
        "content.xml": f'<office:spreadsheet><table:table table:name="a">{table}</table:table></office:spreadsheet>',
    }


_DNA = {
    "a": "ACGACGACGACG",
    "b": "ACGACTACGAAG",
    "c": "ACTAC-ACGACG",
    "d": "AGGACGCCGRCG",
    "e": "ACGACGCCGAC?",
}
_FASTA = "".join(f">{name} a frog\n{sites[:6]}\n{sites[6:]}\n" for name, sites in _DNA.items())
_SEQUENTIAL = "5 12\n" + "".join(f"{name}  {sites}\n" for name, sites in _DNA.items())
_INTERLEAVED = " 5 12 I\n" + "".join(f"{'Hyla ' + name:10}{sites[:6]}\n" for name, sites in _DNA.items())
_INTERLEAVED += "\n" + "".join(f"{sites[6:9]} {sites[9:]}\n" for sites in _DNA.values())
_MIXED = """#NEXUS
begin data; dimensions ntax=5 nchar=18; [a [nested] comment]
format datatype=mixed(dna:1-12,protein:13-14,standard:15-.\\1) interleave=yes gap=- missing=? matchchar=.;
matrix
{}
a MF 01{{01}}2
b .L 0110
'c' MI 1100
d PI 1(01)01
e PF 0011
;
end;
""".format("\n".join(map(" ".join, _DNA.items())))
_MESQUITE = """#NEXUS
BEGIN TAXA; TITLE frogs; DIMENSIONS NTAX=4; TAXLABELS a 'b c' d_e f; END;
BEGIN CHARACTERS; LINK TAXA = frogs; DIMENSIONS NCHAR=4;
FORMAT DATATYPE = STANDARD SYMBOLS = " 0~2 A" EQUATE="R={01}";
MATRIX
a 01A2
b_c 0R10
d_e 11
00
f 1001;
END;
BEGIN SETS; CHARSET one = 1-2; CHARSET both = one 3; CHARPARTITION p = x: both, y: 4; END;
BEGIN MRBAYES; set partition=p; ctype ordered: one; lset coding=variable rates=gamma; prset symdirihyperpr=fixed(2); END;
"""
_PARTITIONED = """begin mrbayes;
execute data.nex;
charset one = 1-6; taxset t = a b;
partition p = 4: one, 7-12, 13 14, 15-.; set partition=p seed=3 autoclose=yes;
pairs 1:6, 2:5, 3:4; constraint k partial = t : c d; outgroup 2; exclude 18;
lset applyto=(1) nucmodel=doublet nst=6 rates=invgamma ngammacat=4;
lset applyto=(2) nucmodel=codon omegavar=ny98 code=vertmt;
prset applyto=(3) aamodelpr=fixed(wag); prset applyto=(all) ratepr=variable topologypr=constraints(k);
unlink shape=(all) statefreq=(1,2);
mcmc ngen=1000 samplefreq=10 nruns=2 nchains=4 temp=0.1 stoprule=yes stopval=0.01 filename=out;
sumt burninfrac=0.25 contype=allcompat;
end;
"""
_WITH_TREE = """#NEXUS
execute data.nex;
begin trees; translate 1 a, 2 b; tree best = [&U] ((1:0.1,2:0.2):0.3,c:1e-2,(d:0.4,5:0.5):0.6); end;
begin mrbayes;
lset applyto=(1) nst=2 rates=gamma; delete 5; restore e;
prset applyto=(1) tratiopr=beta(1,2) statefreqpr=dirichlet(1,2,3,4) shapepr=uniform(0.1,50);
prset applyto=(all) brlenspr=unconstrained:gammadir(1,0.1,1,1);
startvals tau=best V=best; mcmcp nperts=2 relburnin=no burnin=10; report siterates=yes;
ss ngen=10000 samplefreq=10 nsteps=10 alpha=0.4 burninss=-1;
end;
"""
_WITH_PRIORS = """execute data.nex
lset applyto=(1) nst=mixed rates=propinv
prset applyto=(1) revratepr=symdir(2) pinvarpr=uniform(0,0.9) statefreqpr=fixed(0.1,0.2,0.3,0.4)
prset applyto=(2) aamodelpr=mixed(1,2,0,1,1,1,1,1,1,exp(-2))
prset applyto=(3) symdirihyperpr=exponential(2)
prset applyto=(all) ratepr=dirichlet(1,2,3) brlenspr=unconstrained:twoexp(10,20)
constraint k negative = 1 2
prset topologypr=constraints(1)
mcmc ngen=500 diagnfreq=100 swapfreq=1 nswaps=1 burninfrac=0.5
quit
"""
_DATED = """execute data.nex;
constraint x = a b; calibrate x=offsetgamma(3,5,1) a=uniform(1,2) c=fixed(2.5) root=lognormal(20,4);
prset brlenspr=clock:fossilization topologypr=constraints(x) nodeagepr=calibrated clockratepr=lognormal(-5,1);
prset samplestrat=diversity 2: 8 4, 1: 6 sampleprob=0.1 speciationpr=exp(10) extinctionpr=beta(1,2);
prset clockvarpr=igr igrvarpr=uniform(0.001,2); unlink igrvar=(all);
"""
_DATES = "name;date\na;25/03/2014\nb;2015-06\nc;2016,5\nd;2010:2012\ne;3-Feb-2013\n"
_RAXML = "DNA, first = 1-12\\3\nGTR+FO+G4{0.5}, rest = 2-12\\3, 3-12/3 # the others\n"
_IQTREE = "#nexus\nbegin sets;\ncharset one = 1-6;\ncharset two = x.phy: CODON, 7-12;\ncharpartition mine = HKY{2}+I{0.1}: one{1.5}, GY: two;\nend;\n"
_NEWICK = "[&R] (('a':0.1,b:2e-1)0.95:0.05,[a note] (c:0.3,\n(d:0.1,e:0)x:0.2):1);"


def _likelihood():
    return hyla.PhyloModel(_DNA, _typed("model")).log_likelihood(_typed("tree"))


_SHAPES = ["((1:0.1,2:0.1):0.5,3:0.1,(4:0.1,5:0.1):0.2);", "((1:0.1,3:0.1):0.7,2:0.1,(4:0.1,5:0.1):2e-1);"]
_DRAWS = [(10 * n, -20 - n * 7 % 5 / 3, 1 + n * 3 % 7 / 8) for n in range(9)]
_P = "[ID: 1]\nGen\tLnL\tTL\taamodel\n" + "".join(f"{n}\t{a:.3e}\t{b:.3e}\t{n % 3}\n" for n, a, b in _DRAWS)
_T = "#NEXUS\n[ID: 1]\nbegin trees;\ntranslate\n1 a,\n2 b,\n3 'c c',\n4 d,\n5 e;\n"
_T += "".join(f"tree gen.{n} = [&U] {_SHAPES[n % 3 % 2]}\n" for n, _, _ in _DRAWS) + "end;\n"
_BEAST_LOG = "# BEAST\nstate\tposterior\trate[1]\trate[2]\tflag\n"
_BEAST_LOG += "".join(f"{n}\t{a:.2f}\t{b}\t{b + 1}\ttrue\n" for n, a, b in _DRAWS)
_BEAST_TREES = "#NEXUS\nBegin taxa; Dimensions ntax=4; Taxlabels a b c d; End;\nBegin trees;\n"
_BEAST_TREES += "".join(
    f"tree STATE_{n} [&lnP=-1] = [&R] (((1[&r={{1,2}}]:1,2:{b}):1)4:0.5,3:2.5);\n" for n, _, b in _DRAWS[:5]
)
_REVBAYES = "Iteration\tReplicate_ID\tPosterior\tpsi\n" + "".join(
    f"{n}\t{run}\t{a + run:.2f}\t{_SHAPES[run]}\n" for n, a, _ in _DRAWS[:4] for run in (0, 1)
)
_CMDSTAN = "# stan_version_major = 2\n# method = sample\n# num_samples = 7\n# num_warmup = 2\n# save_warmup = 1\n# thin = 1\n# max_depth = 10\n"
_CMDSTAN += "lp__,stepsize__,treedepth__,divergent__,energy__,b.1.1,b.2.1\n"
_CMDSTAN += "".join(f"{a:.2f},0.5,3,0,{-a:.1f},{b},{n}\n" for n, a, b in _DRAWS)
_CODA = "".join(f"{draw[0]} {draw[column]:.3f}\n" for column in (1, 2) for draw in _DRAWS)
_ARVIZ = json.dumps(
    {
        "posterior": {"mu": [[1, 2.5, 0, 4]] * 2, "b": [[[1, 2], [3, 1], [0, None], [2, 2]]] * 2},
        "sample_stats": {"diverging": [[False, True, False, False]] * 2, "energy": [[1, 2, 4, 3]] * 2},
        "dims": {"b": ["site"]},
        "coords": {"site": ["x", "y"]},
    }
)

SAMPLES = {
    "stan": [
        Sample(_stan("data.json"), {"model.stan": _REGRESSION}, {"data.json": _JSON}),
        Sample(_stan("data.json"), {"model.stan": _WITH_FUNCTIONS, "parts.stan": _PARTS}, {"data.json": _JSON}),
        Sample(_stan(None), {"model.stan": _CONTAINERS}),
        Sample(_stan("data.json"), {"model.stan": _OLDER}, {"data.json": _JSON}),
    ],
    "data": [
        Sample(_stan("data.json"), {"data.json": _JSON}, {"model.stan": _REGRESSION}),
        Sample(_stan("data.json"), {"data.json": _JSON}, {"model.stan": _WITH_FUNCTIONS, "parts.stan": _PARTS}),
        *(Sample(_stan("data.R"), {"data.R": text}, {"model.stan": _REGRESSION}) for text in (_DUMP, _BUGS)),
    ],
    "jags": [
        *(Sample(_jags("data.R"), {"model.bug": text}, {"data.R": _WITH_GAPS}) for text in _BUGS_PROGRAMS),
        Sample(_jags("data.R"), {"data.R": _WITH_GAPS}, {"model.bug": _BUGS_PROGRAMS[0]}),
        Sample(_jags("data.txt"), {"data.txt": _RECTANGLE}, {"model.bug": _BUGS_PROGRAMS[0]}),
    ],
    "formula": [
        Sample(_formula(), dict(zip(_PLAIN_FORMULA, each, strict=True)), {"table.csv": _CSV}) for each in _FORMULAS
    ],
    "table": [
        Sample(_formula(), {"table.csv": _CSV}, _PLAIN_FORMULA),
        Sample(_formula(), {"table.csv": _BRAZILIAN}, _PLAIN_FORMULA),
        Sample(_stan("table.tsv"), {"table.tsv": _CSV.replace(",", "\t")}, {"model.stan": _COLUMNS}),
    ],
    "spreadsheet": [
        Sample(_formula("table.xlsx"), {"table.xlsx": xlsx_parts()}, _PLAIN_FORMULA),
        Sample(_stan("table.ods"), {"table.ods": ods_parts([row[:3] for row in _ROWS[:5]])}, {"model.stan": _COLUMNS}),
    ],
    "nexus": [Sample(_phylo("data.nex"), {"data.nex": text}) for text in (_MIXED, _MESQUITE)],
    "block": [
        Sample(_phylo("run.nex"), {"run.nex": text}, {"data.nex": _MIXED}) for text in (_PARTITIONED, _WITH_TREE, _WITH_PRIORS)
    ],
    "dating": [
        Sample(_phylo("run.nex"), {"run.nex": _DATED}, {"data.nex": _MIXED}),
        Sample(_phylo("x.fasta", dates="dates.csv"), {"dates.csv": _DATES}, {"x.fasta": _FASTA}),
    ],
    "partitions": [
        Sample(_phylo("x.phy", partitions="parts"), {"parts": text}, {"x.phy": _SEQUENTIAL}) for text in (_RAXML, _IQTREE)
    ],
    "fasta": [Sample(_phylo("x.fasta"), {"x.fasta": _FASTA})],
    "phylip": [Sample(_phylo("x.phy", "HKY+G"), {"x.phy": text}) for text in (_SEQUENTIAL, _INTERLEAVED)],
    "newick": [Sample(_likelihood, {"tree": _NEWICK, "model": "HKY{8}+F{0.3,0.3,0.1,0.3}+I{0.1}+G4{0.6}"})],
    "log": [
        Sample(_summary("x"), {"x.run1.p": _P, "x.run1.t": _T}, {"x.run2.p": _P.replace("-2.", "-3."), "x.run2.t": _T}),
        Sample(_summary("x.log", "x.trees"), {"x.log": _BEAST_LOG, "x.trees": _BEAST_TREES}),
        Sample(_summary("x.trees"), {"x.trees": _REVBAYES}),
        Sample(_summary("x.nwk"), {"x.nwk": "\n".join(_SHAPES * 2)}),
        Sample(_summary("x.csv"), {"x.csv": _CMDSTAN}),
        Sample(_summary("CODAindex.txt"), {"CODAindex.txt": "mu 1 9\nb[1] 10 18\n", "CODAchain1.txt": _CODA}),
        Sample(_summary("x.json"), {"x.json": _ARVIZ}),
    ],
}  # fmt: skip
