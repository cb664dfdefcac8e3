import io

import pytest

from bus.errors import BusboardError
from portal.operations.backups.archive import (
    SIGNATURE,
    Archive,
    ArchiveWriter,
    End,
    FilePart,
    Header,
    KeyPart,
)
from portal.operations.backups.places import written_whole
from portal.operations.backups.secret_key import key_check, key_to_install

HEADER = Header(1, [("traffic", "0001_initial")], key_check("theirs"), has_secrets=True)
RECORDS = [HEADER, KeyPart("a", "list", [b"1"]), FilePart("recordings/1/..a", b"data"), End(["a note"])]


def written(*records):
    writer = ArchiveWriter(file := io.BytesIO())
    for record in records:
        writer.add(record)
    return file.getvalue()


def opened(data):
    return Archive(io.BytesIO(data), "a.backup")


def test_every_cut_and_every_changed_byte_is_refused():
    data = written(*RECORDS)
    assert list(opened(data).records()) == RECORDS
    for at in range(len(data)):
        for broken in (data[:at], data[:at] + bytes([data[at] ^ 0x10]) + data[at + 1 :]):
            with pytest.raises(BusboardError, match=r"a\.backup "):
                opened(broken)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"PK\x03\x04", "is not a Busboard backup"),
        (SIGNATURE + b"\x02", "version 2, from a later Busboard"),
        (written(*RECORDS[:-1]), "cut short"),
        (written(*RECORDS[1:]), "does not begin with a header"),
        (written(*RECORDS) * 2, "something follows its end"),
        *[
            (written(HEADER, FilePart(name, b""), End()), "not valid")
            for name in ("../a", "/a", "a/..", "a//b", "")
        ],
    ],
)
def test_archive_is_refused_with_the_reason(data, message):
    with pytest.raises(BusboardError, match=message):
        opened(data)


def test_only_a_complete_backup_replaces_an_earlier_one_and_never_another_file(tmp_path):
    (file := tmp_path / "backup").write_bytes(earlier := written(*RECORDS))
    with pytest.raises(BusboardError, match="No space left"), written_whole(file):
        raise OSError(28, "No space left on device")
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [earlier]
    file.write_text("a thesis")
    with pytest.raises(BusboardError, match="is not a backup"), written_whole(file):
        pass


def test_secrets_are_not_restored_under_another_key_unasked(tmp_path, monkeypatch):
    (key_file := tmp_path / "key").write_text("theirs\n")
    assert key_to_install(HEADER, key_file, without_secrets=False) == "theirs"
    assert key_to_install(HEADER, None, without_secrets=True) is None
    monkeypatch.setenv("BUSBOARD_SECRET_KEY", "ours")
    with pytest.raises(BusboardError, match="set BUSBOARD_SECRET_KEY to the key"):
        key_to_install(HEADER, key_file, without_secrets=False)
    monkeypatch.setenv("BUSBOARD_SECRET_KEY", "theirs")
    assert key_to_install(HEADER, None, without_secrets=False) is None
    key_file.write_text("another")
    with pytest.raises(BusboardError, match="does not hold the backup's secret key"):
        key_to_install(HEADER, key_file, without_secrets=False)
