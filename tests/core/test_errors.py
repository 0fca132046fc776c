import pickle
from pathlib import Path

import pytest

from lmforge.cli.flags import with_flags
from lmforge.core.errors import ArtifactError, InputError, UserError, bad_rows, option


def test_python_callers_read_parameters_and_commands_print_flags():
    problem = "give " + option("count_column") + ", " + option("units", "word")
    error = InputError(problem + " or " + option("output"), Path("log.tsv"), 3)
    assert str(error) == 'log.tsv, line 3: give `count_column`, `units="word"` or `output`'
    assert with_flags(error.message) == "log.tsv, line 3: give --count-column, --units word or -o"
    assert (error.path, error.line, error.option) == ("log.tsv", 3, "count_column")


def test_users_text_cannot_pass_for_an_option():
    error = InputError(f"{option('beam')} is no count; check " + option("column"), "`beam`")
    assert with_flags(error.message) == "`beam`: `beam` is no count; check --column"
    assert error.option == "column"


@pytest.mark.parametrize(
    "send",
    [lambda e: pickle.loads(pickle.dumps(e)), lambda e: UserError.from_json(e.to_json())],
    ids=["pickle", "json"],
)
def test_an_error_arrives_whole_in_another_process(send):
    error = ArtifactError("壞 \udcff; add " + option("force", True), "build", 2)
    received = send(error)
    assert type(received) is ArtifactError
    assert (received.path, received.line, str(received)) == ("build", 2, str(error))
    assert with_flags(received.message).endswith("add --force")


def test_options_survive_being_placed_and_gathered():
    problem = "check " + option("format")
    placed = UserError(problem).at("a.csv", 4)
    assert type(placed) is InputError
    assert with_flags(placed.message) == "a.csv, line 4: check --format"
    gathered = bad_rows([(1, "empty"), (2, problem)], "a.csv")
    assert with_flags(gathered.message) == "a.csv, line 1: empty. Line 2: check --format"


def test_an_endless_word_from_a_file_is_cut_short():
    assert str(InputError(f"{'x' * 999} is no word", "a")) == f"a: {'x' * 80}… is no word"
