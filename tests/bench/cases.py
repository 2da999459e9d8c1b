"""What is timed: our command and a peer's, on a simulated input. {x} is the input's prefix."""

import shlex
from dataclasses import dataclass
from pathlib import Path

USUAL = "--populations 5 --missing 0.01"
HAPMAP3 = "HapMap3"
INPUTS = {
    "170 populations": "--samples 3400 --sites 60000 --populations 170 --fst 0.1",
    "tiny": f"--samples 200 --sites 5000 {USUAL}",
    "1k × 15k": f"--samples 957 --sites 14400 {USUAL}",
    "1.5k × 80k": f"--samples 1500 --sites 80000 --ld-block 8 {USUAL}",
    "2.5k × 200k": f"--samples 2504 --sites 200000 {USUAL}",
    "2.5k × 600k": f"--samples 2504 --sites 600000 --ld-block 20 {USUAL}",
    "2k × 50k": f"--samples 2000 --sites 50000 {USUAL}",
    "10k × 50k": f"--samples 10000 --sites 50000 {USUAL}",
    "20k × 50k": f"--samples 20000 --sites 50000 {USUAL}",
    "200k × 50k": f"--samples 200000 --sites 50000 {USUAL}",
    "500 × 3M": f"--samples 500 --sites 3000000 --ld-block 20 {USUAL}",
    "50k × 20k": f"--samples 50000 --sites 20000 {USUAL}",
    "8k × 12k": f"--samples 8000 --sites 12000 {USUAL}",
    "rare 2k × 120k": f"--samples 2000 --sites 120000 --ld-block 8 --min-frequency 0.0005 {USUAL}",
    "20% missing 2k × 120k": "--samples 2000 --sites 120000 --ld-block 8 --populations 5 --missing 0.2",
}

PLINK = "plink2 --threads {threads} --memory 8000 --out theirs"
PLINK1 = "plink1.9 --threads {threads} --memory 8000 --out theirs"
EXACT = f"{PLINK} --bfile {{x}} --pca 10 meanimpute"
APPROX = f"{PLINK} --bfile {{x}} --pca 10 approx"
WIDE = "--window 1000 --step 50 --r2 0.2"
WIDE_PEER = f"{PLINK} --bfile {{x}} --indep-pairwise 1000 50 0.2"
KING_PEER = f"{PLINK} --bfile {{x}} --make-king-table --king-table-filter 0.0884"
FILTERS = "--maf 0.05 --geno 0.05"
THREE_STEPS = (
    f"{PLINK} --bfile {{x}} {FILTERS} --make-bed && {PLINK}2 --bfile theirs --indep-pairwise 1000 50 0.2 && "
    f"{PLINK}3 --bfile theirs --extract theirs2.prune.in --pca 10 meanimpute"
)
FOUR_STEPS = THREE_STEPS.replace("--make-bed", "--king-cutoff 0.0884 --make-bed").replace("1000 50", "200kb")
ONLY_PCA = "--king-cutoff off --keep-artefacts --tests none --no-report"
SCAFFOLDS = "awk '{{$1 = \"scaffold\" int((NR - 1) / 16)}} 1' {x}.bim > y.bim; ln -s {x}.bed y.bed; ln -s {x}.fam y.fam"
PARAMETERS = (
    "awk '{{print $2, \"U\", $1}}' {x}.fam > x.ind; printf '%s\\n' 'genotypename: {x}.bed' 'snpname: {x}.bim' "
    "'indivname: x.ind' 'numoutlieriter: 0' 'numthreads: {threads}' 'evecoutname: x.evec' 'evaloutname: x.eval' > par"
)
MODELS = (
    "awk 'NR % 20 == 0' {x}.fam > fit; popstruct pca --bfile {x} --keep fit --save-model --out model; "
    f"{PLINK}0 --bfile {{x}} --keep fit --mac 1 --freq counts --pca 10 allele-wts"
)
ONE_SAMPLE = (
    f"head -1 {{x}}.fam > one; {PLINK}0 --bfile {{x}} --keep one --export vcf bgz; mv theirs0.vcf.gz one.vcf.gz; "
    "popstruct filter --bfile {x} --remove one --thin-count 100000 | popstruct pca --save-model --out model"
)
SCORE = (
    f"{PLINK} --bfile {{x}} --read-freq theirs0.acount --score theirs0.eigenvec.allele 2 5 header-read "
    "no-mean-imputation variance-standardize --score-col-nums 6-15"
)
UNCERTAIN = f"PYTHONPATH={shlex.quote(str(Path(__file__).parents[2]))} python -m tests.uncertain"
WHOLE_GENOME = UNCERTAIN.replace("uncertain", "whole_genome") + " y 200 20000000"
VARYING = "popstruct filter --bfile {x} --mac 1 --out varying"
FASTMIXTURE = "fastmixture2 --bfile varying --K 5 --threads {threads} --out theirs"
PCADAPT = """Rscript -e 'library(pcadapt); x = pcadapt(read.pcadapt("{x}.bed", type = "bed"), K = 4)'"""
TREES = (
    "python -c 'import msprime; d = msprime.Demography.isolated_model([.5, .5]); "
    "d.add_mass_migration(.1, source=1, dest=0, proportion=1); "
    "sum(1 for _ in msprime.sim_ancestry({{0: 100, 1: 100}}, demography=d, num_replicates=10000))'"
)


@dataclass(frozen=True)
class Case:
    name: str
    input: str
    ours: str
    """Arguments of popstruct; --threads is added to each command, and --out to the last."""
    peer: str = ""
    setup: str = ""
    threads: int = 2
    cold: bool = False
    warm_up: bool = True
    peer_name: str = ""
    busy: int = 0
    """Other processes that keep a core busy meanwhile."""
    workers: int = 0
    """One-thread Dask workers on this machine, started beforehand. Their memory is not counted."""


def ours(arguments: str, threads: int = 2) -> str:
    return f"popstruct {arguments} --threads {threads} --out theirs"


RUN = "run --bfile {x}"
PCA, PRUNE = "pca --bfile {x}", f"ld-prune --bfile {{x}} {WIDE} --list-only"
KINSHIP = "kinship --bfile {x} --min-kinship 0.0884"
CASES = [
    Case("exact pca", "2.5k × 200k", f"{PCA} --solver exact", EXACT),
    Case("large pca", "20k × 50k", PCA, APPROX),
    Case("wide pruning", "2.5k × 600k", PRUNE, WIDE_PEER),
    Case("kinship", "10k × 50k", KINSHIP, KING_PEER),
    Case("workflow, run", "2.5k × 600k", f"run --bfile {{x}} {WIDE} {ONLY_PCA}", THREE_STEPS),
    Case("workflow, pipe", "2.5k × 600k", f"filter --bfile {{x}} {FILTERS} | ld-prune {WIDE} | pca", THREE_STEPS),
    Case("filter", "2.5k × 600k", f"filter --bfile {{x}} {FILTERS}", f"{PLINK} --bfile {{x}} {FILTERS} --make-bed"),
    Case(
        "200kb pruning",
        "2.5k × 600k",
        "ld-prune --bfile {x} --list-only",
        f"{PLINK} --bfile {{x}} --indep-pairwise 200kb 0.2",
    ),
    Case("wide pruning, order 1", "2.5k × 600k", f"{PRUNE} --order 1", WIDE_PEER),
    *(Case(test, "2.5k × 200k", f"{test} --bfile {{x}}", EXACT) for test in ("twtest", "map", "signflip")),
    *(Case(f"large {test}", "20k × 50k", f"{test} --bfile {{x}}", APPROX) for test in ("twtest", "map", "signflip")),
    Case("run, all defaults", "2.5k × 600k", RUN, FOUR_STEPS),
    Case("run, real data", HAPMAP3, RUN, FOUR_STEPS),
    Case("large run", "20k × 50k", RUN, ours(PCA), peer_name="our `pca`"),
    Case(
        "signflip, 169 PCs",
        "170 populations",
        "signflip --bfile {x}",
        ours(f"{RUN} --tests none"),
        peer_name="our `run --tests none`",
    ),
    *(
        Case("run on a busy machine", shape, RUN, ours(RUN, 1), peer_name="one thread", busy=2)
        for shape in ("1k × 15k", "2.5k × 600k")
    ),
    Case("large kinship", "20k × 50k", KINSHIP),
    Case("large kinship, adjusted", "20k × 50k", f"{KINSHIP} --method adjusted"),
    Case("all kinships", "1.5k × 80k", "kinship --bfile {x}", f"{PLINK} --bfile {{x}} --make-king-table"),
    Case("project", "20k × 50k", "project --bfile {x} --model model", SCORE, MODELS),
    Case("assign", "20k × 50k", "assign --bfile {x} --model model", setup=MODELS),
    Case("assign one VCF", "2.5k × 600k", "assign --vcf one.vcf.gz --model model --no-report", setup=ONE_SAMPLE),
    Case("fst", "1.5k × 80k", "fst --bfile {x}", "smartpca -p par", f"{PARAMETERS}; echo 'fstonly: YES' >> par"),
    Case("smartpca", "1k × 15k", "smartpca -p par", "smartpca -p par", PARAMETERS),
    Case("ancestry", "2.5k × 200k", "ancestry --bfile {x} --sources POP1,POP2,POP3"),
    Case("admix", "2k × 50k", "admix --bfile {x} --k 5", FASTMIXTURE, VARYING),
    Case("admix, choosing K", "2k × 50k", "admix --bfile {x}", FASTMIXTURE, VARYING),
    Case("scan", "2k × 50k", "scan --bfile {x} --pcs 4", PCADAPT),
    Case("scan, choosing the PCs", "2k × 50k", "scan --bfile {x}", PCADAPT),
    Case("scan in windows", "2k × 50k", "scan --bfile {x} --pcs 4 --windows 100"),
    Case("expect", "tiny", "expect --preset lattice --sizes 100000"),
    Case("plot", "2.5k × 200k", "plot axes", setup="popstruct pca --bfile {x} --chr 1 --out axes"),
    Case("simulate split", "tiny", "simulate split --sizes 100,100 --sites 10000", TREES, threads=1),
    Case("power, 20 replicates", "tiny", "power --times 0.1 --replicates 10 --refine 0 --tests map", TREES, threads=1),
    *(
        Case(
            f"reading {name}",
            "1.5k × 80k",
            f"filter {option}",
            f"{PLINK} {theirs} --make-bed",
            f"{PLINK}0 --bfile {{x}} --export {export}",
        )
        for name, export, option, theirs in (
            ("text VCF", "vcf", "--vcf theirs0.vcf", "--vcf theirs0.vcf"),
            ("bgzipped VCF", "vcf bgz", "--vcf theirs0.vcf.gz", "--vcf theirs0.vcf.gz"),
            ("BCF", "bcf", "--vcf theirs0.bcf", "--bcf theirs0.bcf"),
            ("tped", "tped", "--tped theirs0", "--tfile theirs0"),
        )
    ),
    Case(
        "pca of pgen",
        "1.5k × 80k",
        "pca --pfile theirs0",
        f"{PLINK} --pfile theirs0 --pca 10 meanimpute",
        f"{PLINK}0 --bfile {{x}} --make-pgen",
    ),
    Case(
        "BGEN, 2,504 × 60,000",
        "tiny",
        "pca --bgen y.bgen",
        f"{PLINK} --bgen y.bgen ref-first --pca 10",
        f"{UNCERTAIN} y.bgen 2504 60000",
    ),
    *(
        Case(
            f"likelihoods, 400 × {n_variants:,}",
            "tiny",
            "pca --beagle y.beagle.gz --pcs 4",
            "pcangsd --beagle y.beagle.gz --eig 4 --threads {threads} --out theirs",
            f"{UNCERTAIN} y.beagle.gz 400 {n_variants}",
        )
        for n_variants in (50_000, 500_000)
    ),
    Case("pca", "1.5k × 80k", PCA, EXACT),
    Case("pca against PLINK 1.9", "1.5k × 80k", PCA, f"{PLINK1} --bfile {{x}} --pca 10"),
    Case("tiny pca", "tiny", PCA, EXACT),
    Case("small pca", "1k × 15k", PCA, EXACT),
    Case("small pca, first run", "1k × 15k", PCA, EXACT, cold=True),
    Case("small run, first run", "1k × 15k", RUN, FOUR_STEPS, cold=True),
    Case("small run", "1k × 15k", RUN, FOUR_STEPS),
    Case("wide pca", "500 × 3M", PCA, EXACT),
    Case("wide pruning", "500 × 3M", PRUNE, WIDE_PEER),
    Case("tall pca", "50k × 20k", PCA, APPROX),
    Case("tall pruning", "50k × 20k", PRUNE, WIDE_PEER),
    Case("40 PCs", "8k × 12k", f"{PCA} --pcs 40", APPROX.replace("--pca 10", "--pca 40")),
    *(
        Case(name, shape, arguments, peer)
        for shape in ("rare 2k × 120k", "20% missing 2k × 120k")
        for name, arguments, peer in (
            ("pca", PCA, EXACT),
            ("wide pruning", PRUNE, WIDE_PEER),
            ("kinship", KINSHIP, KING_PEER),
        )
    ),
    Case("pca, one thread", "1.5k × 80k", PCA, EXACT, threads=1),
    Case("wide pruning, one thread", "1.5k × 80k", PRUNE, WIDE_PEER, threads=1),
    Case(
        "run, 5,000 scaffolds",
        "1.5k × 80k",
        f"run --bfile y {WIDE} {ONLY_PCA}",
        THREE_STEPS.replace("{x}", "y").replace("--bfile", "--allow-extra-chr --bfile"),
        SCAFFOLDS,
    ),
    Case("large pca, 1 Dask worker", "20k × 50k", PCA, threads=1, workers=1),
    Case("large pca, 2 Dask workers", "20k × 50k", PCA, threads=1, workers=2),
    Case("exact pca, 1 Dask worker", "2.5k × 600k", PCA, threads=1, workers=1, warm_up=False),
    Case("exact pca, 2 Dask workers", "2.5k × 600k", PCA, threads=1, workers=2, warm_up=False),
    Case("large pca under 1G", "20k × 50k", f"{PCA} --memory 1G"),
    Case("biobank run under 2G", "200k × 50k", f"{RUN} --memory 2G", warm_up=False),
    Case("biobank pca under 1G", "200k × 50k", f"{PCA} --memory 1G", warm_up=False),
    *(
        Case(
            f"{name}, 200 × 20M, under {cap}",
            "tiny",
            f"{name} --bfile y --memory {cap}",
            peer,
            WHOLE_GENOME,
        )
        for name, cap, peer in (
            ("pca", "1G", EXACT.replace("{x}", "y")),
            ("run", "1G", FOUR_STEPS.replace("{x}", "y")),
            ("filter --chr 20", "400M", f"{PLINK} --bfile y --chr 20 --make-bed"),
        )
    ),
]
