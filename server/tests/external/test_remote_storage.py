"""Table files in MinIO and in HDFS, under one server."""

import shutil

import pymysql
import pytest

from clusters import until
from loading import assert_numbers, load, write_numbers
from services.hdfs import HdfsCluster

NUMBERS = range(150_000)
KEYED = "CREATE TABLE t (id BIGINT, name VARCHAR(40)) PRIMARY KEY (id)"


def fill(server, tmp_path):
    with server.connect() as client:
        client.use_new_database("db")
        client.query(KEYED)
        load(client, f"file://{write_numbers(tmp_path / 'a.csv', NUMBERS)}")


def assert_whole(server):
    with server.connect() as client:
        client.query("USE db")
        assert_numbers(client, NUMBERS)
    result = server.run("check")
    assert result.returncode == 0, result.stdout + result.stderr


def local_files(server):
    return list((server.data_directory / "tables").iterdir())


def live_through_changes(server, tmp_path):
    fill(server, tmp_path)
    with server.connect() as client:
        client.query("USE db")
        client.query(
            "INSERT INTO t WITH LABEL wrong SELECT id, repeat('x', 30) FROM t WHERE id % 3 = 0"
        )
        client.query("ALTER TABLE t COMPACT")
        assert client.query("SELECT name FROM t WHERE id = 99999") == [("x" * 30,)]
        client.query("UNDO LOAD wrong")
    server.kill()
    server.start()
    assert_whole(server)
    assert local_files(server) == []
    with server.connect() as client:
        client.query("DROP TABLE db.t FORCE")


def test_a_table_lives_in_s3(new_server, minio, database, tmp_path):
    with new_server(minio.environment(), ["--storage", f"s3://lake/{database}"]) as server:
        live_through_changes(server, tmp_path)
        until(lambda: minio.keys(f"{database}/") == [])


def test_a_table_lives_in_hdfs(new_server, tmp_path, tmp_path_factory):
    with HdfsCluster(tmp_path_factory.mktemp("hdfs")) as hdfs:
        hdfs.put(tmp_path_factory.mktemp("empty"), "/wharf", user="wharf")
        config = tmp_path / "wharf.toml"
        config.write_text(
            f'storage = "{hdfs.url}/wharf"\n[storage_properties]\nusername = "wharf"\n'
        )
        with new_server({"WHARF_CONFIG": str(config)}) as server:
            live_through_changes(server, tmp_path)


def test_files_move_to_storage_and_the_directory_remembers(new_server, minio, database, tmp_path):
    with new_server(minio.environment()) as server:
        fill(server, tmp_path)
        for flags in (["--storage", f"s3://lake/{database}"], []):
            server.stop()
            server.flags = flags
            server.start()
            assert_whole(server)
            assert (local_files(server), minio.keys(f"{database}/") != []) == ([], True)
        server.stop()
        server.flags = ["--storage", "s3://lake/elsewhere"]
        with pytest.raises(RuntimeError, match=f"the table files are at s3://lake/{database}"):
            server.start()
        server.flags, server.environment = [], {}
        with pytest.raises(RuntimeError, match="keys come from AWS_"):
            server.start()


def test_copies_of_a_directory_move_to_folders_of_their_own(new_server, minio, database, tmp_path):
    original, copy = new_server(minio.environment()), new_server(minio.environment())
    with original:
        fill(original, tmp_path)
    shutil.copytree(original.data_directory, copy.data_directory)
    (copy.data_directory / "tables/.DS_Store").touch()
    original.flags = copy.flags = ["--storage", f"s3://lake/{database}"]
    with original, copy, copy.connect() as client:
        client.query("DROP TABLE db.t FORCE")
        assert_whole(original)


def test_a_backup_covers_the_catalog_and_the_storage(new_server, minio, database, tmp_path):
    url, saved = f"s3://lake/{database}", tmp_path / "saved"
    with new_server(minio.environment(), ["--storage", url]) as original:
        fill(original, tmp_path)
        assert original.run("backup", saved).returncode == 0
        for flags in ([], ["--storage", url]):
            copy = new_server(minio.environment())
            assert copy.run("restore", saved, *flags).returncode == 0
            with copy:
                assert_whole(copy)
                assert (local_files(copy) == []) == bool(flags)
                with copy.connect() as client:
                    client.query("DROP TABLE db.t FORCE")
        assert_whole(original)


def test_a_damaged_object_is_named_and_statements_get_no_keys(
    new_server, minio, database, tmp_path
):
    with new_server(minio.environment(), ["--storage", f"s3://lake/{database}"]) as server:
        fill(server, tmp_path)
        key = minio.keys(f"{database}/")[0]
        (tmp_path / "zeros").write_bytes(bytes(8 << 20))
        minio.upload(tmp_path / "zeros", key)
        server.stop()
        server.start()
        with server.connect() as client:
            with pytest.raises(pymysql.Error, match=f"{key.split('/', 2)[2]} is damaged"):
                client.query("SELECT sum(id) FROM db.t")
            with pytest.raises(pymysql.Error, match="access_key"):
                client.query(f'SELECT * FROM FILES("path" = "s3://lake/{key}")')
        assert "fails its checksum" in server.run("check").stdout
