import json


def test_each_record_gives_one_line_and_drops_are_counted(lmforge):
    done = lmforge("normalize", stdin="$20 飯盒\n\n陳生 9123 0000\n맛집\n2个人\n")
    assert done.stdout == "二十蚊飯盒\n\n\n\n兩個人\n"
    assert "1 mobile number" in done.stderr
    assert "1 other language" in done.stderr


def test_counts_and_exceptions_come_from_tables(lmforge, tmp_path):
    (tmp_path / "log.csv").write_text('query,count\nHSBC 2號,"1,234"\n', "utf-8")
    (tmp_path / "said.csv").write_text(
        "Our names\r\nSpoken,Written,Note\r\n汇丰,hsbc,bank\r\n", "utf-8-sig"
    )
    options = "--column query --count-column count --exceptions said.csv --locale cmn-CN"
    assert (
        lmforge("normalize", "log.csv", *options.split(), cwd=tmp_path).stdout == "汇丰二号\t1234\n"
    )


def test_a_bad_exception_is_refused_with_its_line(lmforge, tmp_path):
    (tmp_path / "said.tsv").write_text("a\tb\nhsbc 滙豐\n", "utf-8")
    done = lmforge("normalize", "--exceptions", tmp_path / "said.tsv", fails=True)
    assert "said.tsv, line 2" in done.stderr


def test_script_only_keeps_the_rest_but_not_personal_data(lmforge):
    done = lmforge("normalize", "--script-only", stdin="Café 头发 $20！\nchan@example.com\n")
    assert done.stdout == "Café 頭髮 $20！\n\n"


def test_json_gives_readings_and_spans_and_never_a_dropped_record(lmforge):
    done = lmforge("normalize", "--readings", 2, stdin="25歲 DSE\nchan@example.com\n")
    kept, dropped = map(json.loads, done.stdout.splitlines())
    assert [reading["text"] for reading in kept["readings"]] == ["二十五歲d s e", "廿五歲d s e"]
    assert [span["class"] for span in kept["spans"]] == ["quantity", "han", "letters"]
    assert dropped == {"spoken": "", "dropped": "e-mail address"}


def test_options_that_make_no_sense_are_refused(lmforge):
    assert "from 1 to" in lmforge("normalize", "--readings", 0, fails=True).stderr
    assert "--script-only" in lmforge("normalize", "--script-only", "--json", fails=True).stderr
