"""The words of MrBayes's command language, which abbreviates freely."""

from collections.abc import Sequence
from functools import partial

from hyla.formats.nexus import Command
from hyla.phylo.input.values import completed, matches


def _words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


# These change only MrBayes's own screen, files or proposals, and so no posterior.
HOUSEKEEPING_COMMANDS = _words(
    "about acknowledgments charstat citations compareref comparetree disclaimer help log manual plot propset "
    "showbeagle showmatrix showmcmctrees showmodel showmoves showparams showusertrees taxastat version"
)
# These bear on the analyses that follow them, and on no others.
PREPARING_COMMANDS = _words(
    "calibrate constraint ctype delete exclude include link lset outgroup pairs prset report restore "
    "startvals unlink usertree"
)
COMMANDS = (
    *_words("charset databreaks execute mcmc mcmcp partition quit set speciespartition ss ssp"),
    *_words("sump sumss sumt taxset"),
    *PREPARING_COMMANDS,
    *HOUSEKEEPING_COMMANDS,
)

CLOCK_PRIORS = _words(
    "bmvarpr clockratepr clockvarpr cppmultdevpr cppratepr extinctionpr fossilizationpr generatepr growthpr "
    "ibrvarpr igrvarpr mixedvarpr nodeagepr popsizepr popvarpr sampleprob samplestrat speciationpr tk02varpr "
    "treeagepr"
)
LINKED = _words("tratio revmat omega statefreq shape pinvar aamodel ratemultiplier brlens")
_LINK = (
    *LINKED,
    *_words(
        "topology correlation switchrates speciationrate extinctionrate fossilizationrate popsize growthrate "
        "cpprate cppmultdev cppevents tk02var tk02branchrates igrvar igrbranchrates bmvar bmbranchrates "
        "ibrvar ibrbranchlens mixedvar mixedbrchrates"
    ),
)
_BURN_IN = "relburnin burnin burninfrac"
_MCMC = _words(
    f"{_BURN_IN} ngen nruns nchains temp samplefreq stoprule data allchains allcomps append autotune "
    "checkfreq checkpoint diagnfreq diagnstat filename mcmcdiagn minpartfreq nperts nswaps ordertaxa pbf "
    "pbfinitburnin pbfsampleburnin pbfsamplefreq pbfsampletime printall printfreq printmax redirect reweight "
    "runidseed savebrlens savetrees seed startingtrees startparams starttree stopval swapadjacent swapfreq "
    "swapseed tunefreq"
)
_SS = (*_MCMC, *_words("alpha burninss fromprior nsteps"))
OPTIONS = {
    "lset": _words(
        "applyto nst rates ngammacat nucmodel covarion parsmodel code coding nbetacat nlnormcat nmixtcat "
        "omegavar ploidy usegibbs gibbsfreq augment"
    ),
    "prset": (
        *_words(
            "applyto tratiopr revmatpr statefreqpr shapepr pinvarpr brlenspr topologypr aamodelpr aarevmatpr "
            "codoncatfreqs covswitchpr m3omegapr ny98omega1pr ny98omega3pr omegapr ratecorrpr ratepr "
            "revratepr symdirihyperpr browncorrpr brownscalepr"
        ),
        *CLOCK_PRIORS,
    ),
    "report": _words("applyto ancstates siterates possel siteomega tratio revmat ratemult tree"),
    "link": _LINK,
    "unlink": _LINK,
    "set": _words(
        "partition autoclose autoreplace beagledevice beaglefloattips beaglefreq beagleopenmp "
        "beagleprecision beagleresource beaglescaling beaglesse beaglethreadcount beaglethreads dir "
        "nowarnings npthreads precision quitonerror scientific seed speciespartition swapseed usebeagle "
        "userlevel"
    ),
    "mcmc": _MCMC,
    "mcmcp": _MCMC,
    "ss": _SS,
    "ssp": _SS,
    "sump": _words(
        f"{_BURN_IN} allruns autocomplete filename hpd minprob nruns outputname plot printtofile table"
    ),
    "sumt": _words(
        f"{_BURN_IN} autocomplete calctreeprobs conformat consensus contype filename hpd minbrparamfreq "
        "minpartfreq nruns ntrees ordertaxa outputname pfile savebrparams showtreeprobs summary table"
    ),
    "sumss": _words(f"{_BURN_IN} allruns askmore discardfrac filename nruns smoothing steptoplot"),
}

# Version 3.2.7 lacks these words. They count only if no current word fits, so they spoil no abbreviation.
OTHER_CLOCK_PRIORS = _words("calwaitpr ilnvarpr thetapr treeheightpr wnvarpr")
OTHER_VERSIONS = {
    "command": _words("props showtree"),
    "prset option": OTHER_CLOCK_PRIORS,
    **dict.fromkeys(["link option", "unlink option"], _words("ilnvar ilnbranchrates wnvar wnbranchrates")),
    "sump option": _words("marglike"),
    "sumt option": _words("displaygeq printbrlens"),
    "code value": _words("ciliates"),
}


def expand(word: str, choices: Sequence[str], kind: str, command: Command, line: int) -> str:
    if not matches(word, choices) and matches(word, OTHER_VERSIONS.get(kind, ())):
        choices = OTHER_VERSIONS[kind]
    return completed(word, choices, kind, partial(command.error, line=line), "MrBayes")
