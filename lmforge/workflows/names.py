"""The step of a build that checks its listed names, and rewrites its models if some need it."""

from lmforge.asr.names import NameFailure, StrengthenedModels, strengthen_names
from lmforge.builds import folder as parts
from lmforge.builds.folder import BuildDir
from lmforge.builds.graphs import write_graphs
from lmforge.core.digests import digest_file
from lmforge.core.quoted import Quoted
from lmforge.lexicon.pronounce import Pronouncer
from lmforge.ngram.arpa.writer import write_arpa
from lmforge.ngram.npz import save_model
from lmforge.pipeline.prepare import find_common_queries
from lmforge.pipeline.runner import Pipeline
from lmforge.report.schema import FailedName, NamesReport

MAX_GUARDED_QUERIES = 20_000  # of each log


def check_names(pipeline: Pipeline, build: BuildDir) -> NamesReport:
    """Decode the names, and strengthen those that fail.

    Args:
        pipeline: The pipeline that made the build.
        build: A new build with its scales. Its models, graphs and manifest may be rewritten, so it
            must be opened again afterwards.
    """
    corpus = pipeline.corpus
    queries = find_common_queries(corpus, MAX_GUARDED_QUERIES)
    pronouncer = Pronouncer(build.locale, corpus.entries)
    result = strengthen_names(build, pipeline.first_pass.name_shares, pronouncer, queries)
    if result.strengthened:
        _rewrite_models(build, result)

    written = {name.spoken: name.written for name in corpus.names}
    is_private = any(source.private for source in corpus.sources.values())
    supported_text = "\n".join(queries)

    def describe(failure: NameFailure) -> FailedName:
        described = FailedName(name=failure.name.written)
        rival = failure.loses_to
        if failure.unreadable:
            described.unreadable = list(failure.unreadable)
        elif rival in written:
            described.loses_to_name = written[rival]
        elif rival and (not is_private or rival in supported_text):
            # Were any rival quoted unless it is rare, its absence would tell that someone typed it.
            described.loses_to_text = [Quoted(rival)]
        return described

    # Homophones come last, as they are many in a long list and nothing can be done about them.
    failed = sorted(map(describe, result.failures), key=lambda each: bool(each.loses_to_name))
    return NamesReport(listed=len(written), strengthened=result.strengthened, failed=failed)


def _rewrite_models(build: BuildDir, result: StrengthenedModels) -> None:
    """Replace the build's models and graphs, and their digests in its manifest."""
    lexicon = build.lexicon()
    manifest = build.manifest
    with (build.path / parts.MODEL).open("wb") as file:
        write_arpa(result.model, file)
    write_graphs(build.path, result.model, lexicon, manifest.phones)
    rewritten = [parts.MODEL]
    for rescorer in result.rescorers:
        if rescorer.name in manifest.rescoring:  # or else it is the first pass's model
            rewritten.append(parts.get_rescorer_file(rescorer.name))
            with (build.path / rewritten[-1]).open("wb") as file:
                save_model(rescorer.model, file)
    manifest.sha256 |= {name: digest_file(build.path / name) for name in rewritten}
