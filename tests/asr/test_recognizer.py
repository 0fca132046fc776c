"""The recogniser object, on a small real build."""

import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pytest

from lmforge.asr.evaluate import evaluate
from lmforge.asr.recognizer import Recognizer
from lmforge.asr.simulated_channel import SimulatedChannel
from lmforge.asr.text_input import load_text_recognizers, make_text_set, to_syllables
from lmforge.asr.tune import tune
from lmforge.asr.utterances import Utterance, make_transcribed_set
from lmforge.builds.folder import BuildDir
from lmforge.builds.scales import SIMULATED
from lmforge.core.errors import UserError
from lmforge.core.locale import YUE_HK
from lmforge.decode.columns import map_columns
from lmforge.lexicon.phones import get_phone_set
from tests.asr.building import QUERIES, SYLLABLES, built, clean, units

COLUMNS = map_columns(get_phone_set(YUE_HK))


@dataclass
class Hotword:
    """A rescorer that is no n-gram model: it takes a bonus off each text that holds a word."""

    word: str
    bonus: float
    name: str = "hotword"

    def costs(self, texts):
        return [-self.bonus * (self.word in text) for text in texts]


@pytest.fixture(scope="module")
def homophones(tmp_path_factory):
    """A build in which 工 is commoner than 公, and 廿 than 二十."""
    folder = tmp_path_factory.mktemp("homophones")
    lines = ["去工園", "去工", "工園", "去公園", "廿三號", "廿號", "二十三號"]
    (folder / "log.txt").write_text("\n".join([*lines, lines[0]] * 3), encoding="utf-8")
    (folder / "words.txt").write_text("\n".join(sorted(set("".join(lines)))), encoding="utf-8")
    recipe = '[sources.log]\npath = "log.txt"\npublic = true\n[model]\nvocabulary = "words.txt"\n'
    return BuildDir(built(folder, recipe))


def test_threads_that_share_a_recognizer_get_what_one_thread_does(base):
    recognizer = Recognizer.load(BuildDir(base))
    channel = SimulatedChannel(SYLLABLES)
    texts = [first + second for first in QUERIES for second in QUERIES]
    arrays = [channel.simulate([channel.labels[unit] for unit in units(t * 3)]) for t in texts]

    def decode(index):
        line = to_syllables(texts[index], YUE_HK)
        return recognizer.decode_posteriors(arrays[index], 5), recognizer.decode_syllables(line, 5)

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(8) as pool:
            together = list(pool.map(decode, range(len(texts))))
    finally:
        sys.setswitchinterval(interval)
    assert together == [decode(index) for index in range(len(texts))]
    assert all(heard and typed for heard, typed in together)


def test_a_recognizer_outlives_its_folder(build):
    typed = Recognizer.load(BuildDir(build))
    heard = Recognizer.load(BuildDir(build), column_map=COLUMNS)
    shutil.rmtree(build)
    assert typed.decode_syllables("bou6 printer waai6 zo2")[0].text == "部printer壞咗"
    assert heard.decode_posteriors(clean(units("九龍巴士")))[0].text == "九龍巴士"


def test_an_input_that_it_was_not_loaded_for_is_refused(base):
    recognizer = Recognizer.load(BuildDir(base), column_map=COLUMNS)
    with pytest.raises(UserError, match="not for syllables"):
        recognizer.decode_syllables("hoeng1")
    with pytest.raises(UserError, match="acoustic"):
        recognizer.transcribe(np.zeros(16_000))


@pytest.mark.parametrize("rescore", [True, False])
def test_a_rescorer_adds_its_cost_to_the_others(homophones, rescore):
    def decode(*rescorers):
        recognizer = Recognizer.load(homophones, rescore=rescore, rescorers=rescorers)
        return {h.text: h.cost for h in recognizer.decode_syllables("heoi3 gung1 jyun2", 2)}

    plain = decode()
    boosted = decode(Hotword("公園", 20))
    assert list(plain) == ["去工園", "去公園"] == list(reversed(boosted))
    assert boosted == pytest.approx(plain | {"去公園": plain["去公園"] - 20})


@pytest.mark.parametrize("rescore", [True, False])
def test_tuning_weighs_a_rescorer_by_its_worth(homophones, rescore):
    rescorers = [Hotword("公", 3, "helpful"), Hotword("工", 3, "harmful")]
    recognizer = Recognizer.load(homophones, rescore=rescore, rescorers=rescorers)
    dev = make_text_set(recognizer, ["去公園"] * 30)
    tuned = tune(recognizer, dev)
    assert tuned.scales.model_scales["helpful"] > tuned.scales.model_scales["harmful"]
    before, after = (evaluate(each, {"dev": dev})["dev"] for each in (recognizer, tuned))
    assert before.stats.error_rate > after.stats.error_rate == 0


@pytest.mark.parametrize(
    ("rescorer", "problem"),
    [(Hotword("公", 1, "graph"), "name of its own"), (Hotword("公", np.nan), "finite cost")],
)
def test_a_faulty_rescorer_is_refused(homophones, rescorer, problem):
    with pytest.raises(UserError, match=problem):
        Recognizer.load(homophones, rescorers=[rescorer]).decode_syllables("gung1")


def test_tuning_and_evaluation_take_any_reading_of_a_number(homophones):
    recognizer = Recognizer.load(homophones, column_map=COLUMNS)

    def make_set(*references):
        utterances = [
            Utterance(said, text, lambda said=said: COLUMNS.make_emissions(clean(units(said))))
            for said, text in zip(("廿三號", "二十三號"), references, strict=True)
        ]
        return make_transcribed_set(utterances * 10, recognizer.normalizer)

    written = make_set("23號", "23號")
    result = evaluate(recognizer, {"test": written})["test"]
    assert result.stats.error_rate == result.stats.first_pass_error_rate == 0
    assert result.references == result.hypotheses
    as_said = make_set("廿三號", "二十三號")._replace(pairing=lambda *pair: pair)
    assert tune(recognizer, written).scales == tune(recognizer, as_said).scales


def test_forks_tune_and_evaluate_as_one_process_does(homophones, request):
    recognizer = load_text_recognizers(homophones)[SIMULATED]
    dev = make_text_set(
        recognizer, ["去公園" * n + "去工園" * m for n in range(3) for m in (1, 2, 3)]
    )

    def measure():
        tuned = tune(recognizer, dev)
        result = evaluate(tuned, {"dev": dev})["dev"]
        return tuned.scales, result.hypotheses, result.stats.model_dump(exclude={"latency_ms"})

    alone = measure()
    request.getfixturevalue("three_cores")
    assert measure() == alone
