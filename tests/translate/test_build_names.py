from lmforge.pipeline.prepare import prepare
from tests.fixtures.samples import texts


def test_a_build_does_not_translate_its_own_names(stages, recipe):
    files = {"news.txt": "他們喜歡不吃家。\n他們不吃魚。\n", "names.txt": "不吃家\n"}
    news = {"path": "news.txt", "prose": True, "translate": True, "public": True}

    def translated(**sources):
        corpus = prepare(stages, recipe(files, sources={"news": news, **sources}))
        return texts(corpus.sources["news"]).keys()

    assert translated(shops={"names": "names.txt"}) == {"佢哋鍾意不吃家", "佢哋唔食魚"}
    assert "佢哋鍾意不吃家" not in translated()
