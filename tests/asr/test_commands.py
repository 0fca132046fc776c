"""Decoding and tuning with real builds."""

import json

import numpy as np
import pytest

from lmforge.api._decode import Columns, decode_posteriors, decode_syllables, tune_on_posteriors
from lmforge.api._export import export
from lmforge.api._score import score
from lmforge.asr.simulated_channel import SimulatedChannel
from lmforge.builds.folder import BuildDir
from lmforge.builds.scales import read_scales
from lmforge.core.errors import UserError
from lmforge.core.han import split_mixed_tokens
from lmforge.core.locale import YUE_HK
from lmforge.graph.tokens.inventory import get_graph_tokens
from lmforge.lexicon.phones import SCHEMES, get_phone_set
from tests.asr.building import QUERIES, SYLLABLES, built, clean, units


def texts(results):
    return [result.text for result in results]


def typed(build, path, lines):
    path.write_text("\n".join(lines), encoding="utf-8")
    return texts(decode_syllables(build, [path]))


@pytest.mark.parametrize("scheme", [*SCHEMES, "main-vowel+full"])
def test_clean_posteriors_keep_repeats_spaces_and_english_words(base, tmp_path, scheme):
    tokens = get_graph_tokens(get_phone_set(YUE_HK, scheme))
    np.savez(tmp_path / "p.npz", *(clean(units(text, scheme), tokens) for text in QUERIES))
    assert texts(decode_posteriors(base, [tmp_path / "p.npz"], Columns(scheme))) == QUERIES


def test_a_recognisers_own_tokens_in_its_own_script_and_order(base, tmp_path):
    characters = "香港天气部坏咗谢九龙巴士报告讲故事去公园"
    tokens = ["|", *characters, *"ABCDEFGHIJKLMNOPQRSTUVWXYZ", "<pad>"]
    (tmp_path / "vocab.json").write_text(json.dumps({t: i for i, t in enumerate(tokens)}))
    heard = {"a": "部|PRINTER|坏咗", "b": "HONG|KONG", "c": "香港|KPOP"}
    np.savez(tmp_path / "p.npz", **{k: clean(v, tokens, len(tokens) - 1) for k, v in heard.items()})
    found = decode_posteriors(base, [tmp_path / "p.npz"], Columns(tokens=tmp_path / "vocab.json"))
    assert texts(found) == ["部printer壞咗", "hong kong", "香港kpop"]


def decode_with(base, folder, heard, tokens, blank, name="tokens.txt"):
    """Decode clean posteriors over `tokens`, with the token file that is in the folder."""
    np.savez(folder / "p.npz", *(clean(line.split(), tokens, blank) for line in heard))
    return texts(decode_posteriors(base, [folder / "p.npz"], Columns(tokens=folder / name)))


SIMPLIFIED = list("香港天气部坏咗谢九龙巴士报告讲故事去公园")


def test_nemos_list_leaves_out_the_blank_which_comes_last(base, tmp_path):
    listed = ["<unk>", *SIMPLIFIED]
    (tmp_path / "tokens.txt").write_text("\n".join(listed), encoding="utf-8")
    assert decode_with(base, tmp_path, ["谢 谢"], [*listed, "blank"], len(listed)) == ["謝謝"]

    silent = np.zeros((9, len(listed) + 1), np.float32)
    silent[:, 0] = 1
    np.save(tmp_path / "u.npy", silent)
    with pytest.raises(UserError, match="put <blk> first"):
        next(decode_posteriors(base, [tmp_path / "u.npy"], Columns(tokens=tmp_path / "tokens.txt")))


@pytest.mark.parametrize("added", [[], ["<s>", "</s>"]])
def test_a_model_may_or_may_not_have_columns_for_its_added_tokens(base, tmp_path, added):
    listed = [*SIMPLIFIED, "[UNK]", "[PAD]"]
    (tmp_path / "vocab.json").write_text(json.dumps({t: i for i, t in enumerate(listed)}))
    ids = {"<s>": len(listed), "</s>": len(listed) + 1}
    (tmp_path / "added_tokens.json").write_text(json.dumps(ids))
    found = decode_with(base, tmp_path, ["谢 谢"], listed + added, len(listed) - 1, "vocab.json")
    assert found == ["謝謝"]


def test_sensevoices_tags_are_not_heard_as_words(base, tmp_path):
    tokens = ["<unk>", *SIMPLIFIED, "<|yue|>", "<|woitn|>"]
    (tmp_path / "tokens.txt").write_text("\n".join(tokens), encoding="utf-8")
    posteriors = clean(["<|yue|>", "<|woitn|>", "谢", "谢"], tokens)
    posteriors[[0, 1, 3, 4], 0] = -40  # on a tag's frames, any character is likelier than blank
    np.save(tmp_path / "u.npy", posteriors)
    columns = Columns(tokens=tmp_path / "tokens.txt")
    assert texts(decode_posteriors(base, [tmp_path / "u.npy"], columns)) == ["謝謝"]


def test_tokens_may_span_several_words(base, tmp_path):
    tokens = ["<blank>", *SIMPLIFIED, "▁香港", "港天", "天气报告", "谢谢", "去公"]
    (tmp_path / "tokens.txt").write_text("\n".join(tokens), encoding="utf-8")
    heard = ["香 港天 气", "▁香港 天气报告", "谢谢", "去公 园"]
    expected = ["香港天氣", "香港天氣報告", "謝謝", "去公園"]
    assert decode_with(base, tmp_path, heard, tokens, 0) == expected


def test_coverage_follows_the_weights_of_the_sources(tmp_path):
    sources = {
        "log": ("\n".join(QUERIES[2::2] * 40), 0.96),
        "a": ("蘋果橙", 0.02),
        "b": ("貓", 0.02),
    }
    recipe = ""
    for name, (text, weight) in sources.items():
        (tmp_path / f"{name}.txt").write_text(text, encoding="utf-8")
        recipe += f'[sources.{name}]\npath = "{name}.txt"\npublic = true\nweight = {weight}\n'
    mixed = built(tmp_path, recipe)
    tokens = ["<blk>", *SIMPLIFIED]
    (tmp_path / "tokens.txt").write_text("\n".join(tokens), encoding="utf-8")
    done = export(mixed, tmp_path / "out", "sherpa-onnx", tokens=tmp_path / "tokens.txt")
    assert 0.94 < done.coverage.overall < 0.999
    assert done.coverage.missing[0] == "貓"
    assert decode_with(mixed, tmp_path, ["谢 谢"], tokens, 0) == ["謝謝"]


def test_a_phone_set_in_the_acoustic_models_own_order(base, tmp_path):
    tokens = ["<blk>", "SIL", *reversed(get_phone_set(YUE_HK, "toneless").units)]
    (tmp_path / "tokens.txt").write_text("".join(f"{t} {i}\n" for i, t in enumerate(tokens)))
    np.save(tmp_path / "u.npy", clean(units("香港天氣", "toneless"), tokens))
    columns = Columns("toneless", tmp_path / "tokens.txt")
    assert texts(decode_posteriors(base, [tmp_path / "u.npy"], columns)) == ["香港天氣"]


def test_posteriors_that_do_not_fit_are_refused_before_any_is_decoded(base, tmp_path):
    good = clean(units("謝謝"))
    np.savez(tmp_path / "short.npz", a=good, b=good[:, :-1])
    np.savez(tmp_path / "other.npz", a=good, tokens=np.array(sorted(SYLLABLES)))
    np.save(tmp_path / "pickled.npy", np.array([{}], object))
    np.savez(tmp_path / "a.npz", a=good)
    np.save(tmp_path / "a.npy", good)
    (tmp_path / "cut.npy").write_bytes((tmp_path / "a.npy").read_bytes()[:300])
    (tmp_path / "text.npz").write_text("ze6 ze6")
    for names, message in {
        "short.npz": f"short.npz, array b: the posteriors have {len(SYLLABLES) - 1} columns",
        "other.npz": "its list of tokens is not the graph's",
        "pickled.npy": "floating-point",
        "a.npz a.npy": "the id a is taken",
        "cut.npy": "not a whole NumPy file",
        "text.npz": "not a whole NumPy file",
    }.items():
        with pytest.raises(UserError, match=message):
            next(decode_posteriors(base, [tmp_path / name for name in names.split()]))


def test_another_builds_symbol_table_is_refused(base, tmp_path):
    tokens = get_graph_tokens(get_phone_set(YUE_HK, "initial-final"))
    (tmp_path / "tokens.txt").write_text("".join(f"{t} {i}\n" for i, t in enumerate(tokens)))
    np.save(tmp_path / "u.npy", clean(units("謝謝", "initial-final"), tokens))
    for phones, message in ((None, "spell only"), ("syllable", "not the units")):
        columns = Columns(phones, tmp_path / "tokens.txt")
        with pytest.raises(UserError, match=message):
            next(decode_posteriors(base, [tmp_path / "u.npy"], columns))


def test_a_line_of_text_comes_out_for_each_line_of_syllables(lmforge, base):
    lines = "hoeng1 gong2 tin1 hei3\n\nbou printer waai zo\n"
    assert (
        lmforge("decode", base, "--syllables", stdin=lines).stdout == "香港天氣\n\n部printer壞咗\n"
    )


def test_a_bad_syllable_is_refused_with_its_file_and_line(base, tmp_path):
    with pytest.raises(UserError, match=r"lines\.txt, line 2: zz9"):
        typed(base, tmp_path / "lines.txt", ["ze6", "zz9"])


def test_nbest_lists_go_straight_into_score(lmforge, base, tmp_path):
    np.savez(tmp_path / "p.npz", u=clean(units("香港天氣")), v=clean(units("講")))
    listed = lmforge("decode", base, tmp_path / "p.npz", "--nbest", 3).stdout
    rows = [line.split("\t") for line in listed.splitlines()]
    assert rows[0][:2] == ["u-1", "香港天氣"]
    assert {"講", "港"} <= {text for key, text, _ in rows if key.startswith("v-")}
    (tmp_path / "hyp").write_text(listed, encoding="utf-8")
    second = next(text for key, text, _ in rows if key == "v-2")
    (tmp_path / "ref").write_text(f"u 香港天氣\nv {second}\n", encoding="utf-8")
    figures = score(tmp_path / "ref", tmp_path / "hyp")
    assert (figures["error_rate"], figures["oracle_error_rate"]) == (20, 0)


def test_tuned_scales_are_kept_for_their_inventory_and_used(build, tmp_path):
    said = {f"u{n}": text for n, text in enumerate(QUERIES * 3)}
    # So overconfident, and so often wrong, that the default scale is far too low.
    arrays = {
        key: 5 * SimulatedChannel(SYLLABLES, n).simulate([SYLLABLES.index(u) for u in units(text)])
        for n, (key, text) in enumerate(said.items())
    }
    np.savez(tmp_path / "dev.npz", **arrays)
    (tmp_path / "ref").write_text("".join(f"{k} {t}\n" for k, t in said.items()), encoding="utf-8")
    before = texts(decode_posteriors(build, [tmp_path / "dev.npz"]))
    untuned = read_scales(BuildDir(build), "syllable")

    tuned = tune_on_posteriors(build, tmp_path / "ref", [tmp_path / "dev.npz"])["syllable"]
    assert tuned["error_rate"] < tuned["default_error_rate"]
    assert read_scales(BuildDir(build), "syllable").lm_scale > untuned.lm_scale
    assert read_scales(BuildDir(build), "toneless") == untuned
    after = texts(decode_posteriors(build, [tmp_path / "dev.npz"]))
    wrong = [sum(map(str.__ne__, found, said.values())) for found in (before, after)]
    assert wrong[1] < wrong[0]


def test_tuning_on_text_keeps_typed_and_simulated_scales_apart(lmforge, build):
    table = lmforge("tune", build, "-", stdin="香港天氣\n部 Printer 壞咗！\n").stdout
    assert [line.split()[0] for line in table.splitlines()] == ["input", "typed", "simulated"]
    assert json.loads((build / "scales.json").read_bytes()).keys() == {"typed", "simulated"}


def test_damaged_scales_are_refused_with_the_remedy(build):
    (build / "scales.json").write_text('{"typed": {"lm_scale": 0}}')
    with pytest.raises(UserError, match=r"lm_scale must be above 0.*tune again"):
        read_scales(BuildDir(build), "typed")


def test_a_base_model_and_five_lines_decode_new_words_and_old(base, tmp_path):
    new = ["啟德體育園", "啟德體育園門票", "kpop演唱會", "啟德體育園kpop", "kpop"]
    (tmp_path / "new.txt").write_text("\n".join(new), encoding="utf-8")
    sources = f'[sources.base]\narpa = "{base / "lm.arpa"}"\n'
    sources += '[sources.new]\npath = "new.txt"\npublic = true\n'
    adapted = built(tmp_path, sources)

    wanted = ["啟德體育園", "香港kpop演唱會", *QUERIES]
    lines = [
        " ".join(units(t)[0] if len(t) == 1 else t for t in split_mixed_tokens(q)) for q in wanted
    ]
    spoken = list(map(BuildDir(adapted).processor.spoken, wanted))
    assert typed(adapted, tmp_path / "lines.txt", lines) == spoken
    assert typed(base, tmp_path / "lines.txt", lines[:1]) != wanted[:1]
