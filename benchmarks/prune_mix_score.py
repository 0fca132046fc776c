"""Pruning and mixing beside OpenGrm, and scoring beside KenLM, all from ARPA files."""

from collections.abc import Iterator
from itertools import islice

from benchmarks.harness import LMFORGE, Bench, Cost, Row


def run(bench: Bench) -> Iterator[Row]:
    with bench.prose().open(encoding="utf-8") as file:
        lines = file.read().splitlines()
    bench.write("tenth.txt", islice(lines, 0, None, 10))
    bench.write("other.txt", islice(lines, 5, None, 10))
    bench.write("few.txt", lines[:200])
    # lmplz lists n-grams in an order of its own, so lmforge must sort them, as with anyone's file.
    for name in ("tenth", "other", "prose"):
        lmplz = f"{bench.peer('lmplz')} -o 4 -S 2G -T . --discount_fallback"
        bench.run(f"{lmplz} < {name}.txt > {name}.lmplz.arpa")
    _compile_kernels(bench)
    yield from _pruning(bench)
    yield _mixing(bench)
    yield _scoring(bench, "prose.lmplz.arpa", "tenth.txt")
    yield _scoring(bench, "tenth.lmplz.arpa", "prose.txt")
    bench.write("fourfold.txt", lines * 4)  # to show that memory does not grow with the text
    yield _scoring(bench, "tenth.lmplz.arpa", "fourfold.txt")
    yield _scoring(bench, "tenth.lmplz.arpa", "few.txt")


def _compile_kernels(bench: Bench) -> None:
    bench.run(f"{LMFORGE} mix tenth.lmplz.arpa other.lmplz.arpa --dev few.txt -o ours.arpa")


def _pruning(bench: Bench) -> Iterator[Row]:
    read, shrink, write = map(bench.peer, ("ngramread", "ngramshrink", "ngramprint"))
    size = bench.arpa_size("tenth.lmplz.arpa")
    prune = f"{LMFORGE} prune tenth.lmplz.arpa --size {size // 10} -o ours.arpa"
    theirs = bench.run(
        f"{read} --ARPA tenth.lmplz.arpa a.fst && "
        f"{shrink} --method=relative_entropy --target_number_of_ngrams={size // 10} a.fst b.fst && "
        f"{write} --ARPA b.fst theirs.arpa"
    )
    job = f"Prune {size / 1e6:.1f}M n-grams to a tenth"
    yield _row(
        f"{job}, by its method: `--no-refit`", bench.run(f"{prune} --no-refit"), "OpenGrm", theirs
    )
    yield _row(f"{job}, and re-estimate them", bench.run(prune), "OpenGrm", theirs)


def _mixing(bench: Bench) -> Row:
    read, merge, write = map(bench.peer, ("ngramread", "ngrammerge", "ngramprint"))
    models = "tenth.lmplz.arpa other.lmplz.arpa"
    ours = bench.run(f"{LMFORGE} mix {models} --weights 0.5,0.5 -o ours.arpa")
    theirs = bench.run(
        f"{read} --ARPA tenth.lmplz.arpa a.fst && {read} --ARPA other.lmplz.arpa b.fst && "
        f"{merge} --method=bayes_model_merge --normalize --alpha=0.5 --beta=0.5 "
        f"a.fst b.fst c.fst && {write} --ARPA c.fst theirs.arpa"
    )
    job = f"Mix two models into {bench.arpa_size('ours.arpa') / 1e6:.1f}M n-grams, by Bayes' rule"
    return _row(job, ours, "OpenGrm", theirs)


def _scoring(bench: Bench, model: str, text: str) -> Row:
    ours = bench.median(f"{LMFORGE} ppl {model} --test {text}")
    theirs = bench.median(f"{bench.peer('query')} -v summary {model} < {text}")
    content = (bench.work / text).read_bytes()
    words = content.count(b" ") + content.count(b"\n")
    job = f"Load {bench.arpa_size(model) / 1e6:.1f}M n-grams and score {words:,} words"
    return _row(job, ours, "KenLM's query", theirs)


def _row(job: str, ours: Cost, peer: str, theirs: Cost) -> Row:
    return Row(
        job, str(ours), f"{peer}: {theirs}", f"{theirs.seconds / ours.seconds:.1f} times as fast"
    )
