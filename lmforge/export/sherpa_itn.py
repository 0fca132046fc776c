"""Write the inverse grammar as one of sherpa-onnx's `rule_fsts`.

sherpa-onnx composes the UTF-8 bytes of a whole result with it, and takes the shortest path. A
result with no path would become empty, so the transducer accepts any text.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from lmforge.builds.folder import BuildDir
from lmforge.denormalize.forms import END
from lmforge.export.options import ExportOptions, ExportResult
from lmforge.export.phrase_writer import PhraseWriter
from lmforge.grammars.inverse import NUMERALS
from lmforge.grammars.tables import Addition
from lmforge.lexicon.dictionary import load_dictionary

_BARE_NUMERAL = re.compile(f"[{NUMERALS}][^a-z]*")
_LETTER_AT_EDGE = re.compile("^[a-z](?![a-z])|(?<![a-z])[a-z]$")


def write_sherpa_itn(folder: Path, build: BuildDir, options: ExportOptions) -> ExportResult:
    """Write itn.fst: the grammar, with the build's additions and its log's forms of names.

    The grammar reads either script and keeps it. The options choose the script of the names.
    """
    from lmforge.grammars.inverse.line import compile_line, join_tokens  # slow to import

    writer = PhraseWriter(build.locale, options)
    names = tuple(_list_names(build, writer))
    additions = (*build.denormalizer.additions, *names)
    dictionary = load_dictionary(build.locale).words
    fst = join_tokens(compile_line(build.locale.language, dictionary, additions))
    (folder / "itn.fst").write_bytes(fst.write_to_string())
    arcs = sum(map(fst.num_arcs, fst.states()))
    summary = f"the grammar of {build.locale.name}, and {len(names):,} forms from the build"
    return ExportResult(summary, states=fst.num_states(), arcs=arcs)


def _list_names(build: BuildDir, writer: PhraseWriter) -> Iterator[Addition]:
    """Yield the build's phrases that can be tokens of the grammar.

    A token competes with the others, and might take the end of a longer number or acronym. So the
    phrases that open with a bare number, or have a spelled word at one end, are left out.
    """
    phrases = build.denormalizer.forms.phrases
    is_own_script = writer.script == build.locale.script
    forms = phrases.values() if is_own_script else writer.convert_each(phrases.values())
    for spoken, written in zip(phrases, forms, strict=True):
        may_cut = _BARE_NUMERAL.fullmatch(spoken) or (
            " " in written and _LETTER_AT_EDGE.search(spoken)
        )
        if not (may_cut or spoken.endswith(END)):
            yield Addition("names", written, build.locale.language, spoken)
