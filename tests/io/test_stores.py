"""The file system layer and published folders, against a real S3 server."""

from pathlib import Path

import pytest

from lmforge.core.errors import ArtifactError, UserError
from lmforge.core.locations import format_location
from lmforge.io import published
from lmforge.io.atomic import atomic_write
from lmforge.io.files import find_files, read_lines
from lmforge.io.published import CURRENT, find_published, open_output_folder
from lmforge.io.stores import check_bucket, is_within, list_folder, make_folder, write_bytes
from lmforge.recipe import read_recipe


@pytest.fixture(params=["s3", "s3a", "file"])
def uri(request, tmp_path):
    if request.param == "file":
        make_folder(f"file://{tmp_path}/搜尋 logs")
        return f"file://{tmp_path}/搜尋 logs"
    return request.getfixturevalue("s3").replace("s3", request.param, 1)


def test_names_stand_as_they_are(uri):
    names = ["a%20b.txt", "a+b#1.txt", "十月 一日.txt"]
    for name in names:
        write_bytes(f"{uri}/{name}", name.encode())
    for pattern in (uri, f"{uri}/", f"{uri}/*.txt", Path(uri)):
        assert [line for file in find_files([pattern]) for line in read_lines(file)] == names


def test_a_recipe_at_a_uri_has_its_paths_beside_it(uri):
    write_bytes(f"{uri}/a.toml", 'sources.log.path = ["日誌/*.txt", "../b", "/c"]'.encode())
    paths = read_recipe(Path(f"{uri}/a.toml")).sources["log"].path
    assert paths == [f"{uri}/日誌/*.txt", f"{uri.rpartition('/')[0]}/b", "/c"]


def test_a_missing_bucket_and_a_refused_key_are_told_in_a_line(s3, monkeypatch):
    uses = check_bucket, find_published, lambda uri: find_files([uri])
    for use in uses:
        with pytest.raises(UserError, match=r"^s3://absent/logs: there is no such bucket"):
            use("s3://absent/logs")
    with pytest.raises(UserError, match="no such file"):
        find_files([s3])
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    for use in uses:
        with pytest.raises(UserError, match=f"^{s3}: the store refused access"):
            use(s3)


def test_one_place_is_known_under_any_of_its_names(s3, tmp_path):
    assert is_within(s3.replace("s3", "s3a", 1) + "//work", Path(s3))
    assert is_within(f"file://{tmp_path}/work", tmp_path)
    assert not is_within(f"{s3}-work", s3)


def test_a_file_for_a_uri_is_not_written_to_a_folder_of_that_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UserError, match="s3://a/b: only a build"), atomic_write(Path("s3://a/b")):
        pass
    assert not list(tmp_path.iterdir())
    assert format_location(Path("s3x:/a")) == "s3x:/a"


def publish_text(uri, text):
    with open_output_folder(uri) as folder:
        (folder / "inner").mkdir(parents=True, exist_ok=True)
        for name in ("a.gz", "inner/b"):
            with (folder / name).open("a") as file:
                file.write(text)


def fetch_text(uri):
    folder = find_published(uri).fetch()
    return (folder / "a.gz").read_text(), (folder / "inner/b").read_text()


def test_a_folder_is_replaced_whole_or_not_at_all(uri, monkeypatch):
    def die_before_the_manifest(location, value):
        if location.endswith(CURRENT):
            raise KeyboardInterrupt
        write_bytes(location, b"")

    publish_text(uri, "1")
    publish_text(uri, "2")
    assert fetch_text(uri) == ("12", "12")
    assert list_folder(uri).keys() == {CURRENT, find_published(uri).version}
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(published, "write_json", die_before_the_manifest)
        publish_text(uri, "3")
    assert fetch_text(uri) == ("12", "12")
    publish_text(uri, "4")
    assert fetch_text(uri) == ("124", "124")


def test_a_damaged_folder_is_refused_and_can_be_made_again(uri):
    publish_text(uri, "1")
    write_bytes(f"{uri}/{find_published(uri).version}/a.gz", b"2")
    with pytest.raises(ArtifactError, match=r"a\.gz: this is missing or damaged"):
        fetch_text(uri)
    publish_text(uri, "3")
    assert fetch_text(uri) == ("3", "3")


def test_the_users_own_files_are_not_published_over(uri):
    write_bytes(f"{uri}/log.txt", b"mine")
    with pytest.raises(UserError, match="lmforge did not make this"):
        publish_text(uri, "1")
