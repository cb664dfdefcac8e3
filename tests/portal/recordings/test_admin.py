"""The admin's pages have the guards of the API."""

import pytest

from portal.accounts.models import AuditEntry, User
from portal.buses.models import Bus
from portal.history.models import Recording
from portal.recordings.models import Replay


@pytest.fixture
def recording(db, client):
    client.force_login(User.objects.create(username="boss", role="admin"))
    return Recording.objects.create(name="monday", owner="olga")


def test_recording_is_renamed_and_given_away(client, recording):
    Recording.objects.create(name="taken")
    path = f"/admin/recordings/recording/{recording.pk}/change/"
    assert b"already; choose another name" in client.post(path, {"name": "taken"}).content
    assert b"at most 120 characters" in client.post(path, {"name": "x" * 121}).content
    client.post(path, {"name": "tuesday", "owner": "sue"})
    assert Recording.objects.get(owner="sue").name == "tuesday"
    assert AuditEntry.objects.get().detail == "renamed to tuesday; owner: 'olga' → 'sue'"


def test_recording_stays_while_it_is_replayed(client, recording):
    bus = Bus.objects.create(name="target", kind="local")
    Replay.objects.create(
        recording=recording, source_name="monday", bus=bus, speed=1, first=1, end=2, reached=1
    )
    path = f"/admin/recordings/recording/{recording.pk}/delete/"
    assert b"Running replay: monday to target" in client.post(path, {"post": "yes"}).content
    Replay.objects.update(ended=recording.created)
    client.post(path, {"post": "yes"})
    assert not Recording.objects.exists()
    assert AuditEntry.objects.get().target == "recording monday"
