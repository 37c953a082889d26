import hashlib
import io
import os
from datetime import UTC, datetime

import boto3
import pytest
from botocore.exceptions import ClientError
from moto import mock_aws

from access.errors import Refused
from ingestion import archive
from ingestion.formats import limits
from ingestion.models import File
from ingestion.receiving import receive

NOW = datetime(2026, 3, 2, 9, tzinfo=UTC)
SHA = hashlib.sha256(b"bytes").hexdigest()


def take(*contents, name="a.fin"):
    return receive([(name, io.BytesIO(content)) for content in contents], origin="test", now=NOW)


def stored(home):
    return home / "archive" / "files" / SHA[:2] / SHA


def test_the_same_bytes_are_archived_once_and_read_only(db, home):
    assert [item.new for item in take(b"bytes", b"bytes") + take(b"bytes")] == [True, False, False]
    assert (File.objects.get().sha256, stored(home).read_bytes()) == (SHA, b"bytes")
    assert not stored(home).stat().st_mode & 0o222


def test_a_rotted_copy_is_noticed_and_a_replica_mends_it(db, home):
    take(b"bytes")
    stored(home).chmod(0o600)
    stored(home).write_bytes(b"bytez")
    assert not archive.is_intact(SHA)
    take(b"bytes")
    assert archive.is_intact(SHA)


def test_a_file_past_the_limit_is_refused(db, monkeypatch):
    monkeypatch.setattr(limits, "FILE_BYTES", 4)
    with pytest.raises(Refused, match="larger than the limit"):
        take(b"bytes")
    assert not File.objects.exists()


def test_a_name_that_is_not_text_is_stored_printable(db):
    assert take(b"bytes", name=os.fsdecode(b"caf\xe9\n.fin"))[0].file.name == "caf??.fin"


def test_s3_locks_a_file_for_its_retention_and_reads_any_range(db, settings):
    with mock_aws():
        s3 = boto3.client("s3", region_name="us-east-1")
        s3.create_bucket(Bucket="archive", ObjectLockEnabledForBucket=True)
        settings.RECON_ARCHIVE_BUCKET, settings.RECON_RETENTION_YEARS = "archive", 70
        take(b"bytes", b"")
        take(b"bytes")

        (version,) = s3.list_object_versions(Bucket="archive", Prefix=f"files/{SHA[:2]}")["Versions"]
        with pytest.raises(ClientError):
            s3.delete_object(Bucket="archive", Key=version["Key"], VersionId=version["VersionId"])
        with archive.open_file(SHA) as stream:
            assert (stream.seek(0, io.SEEK_END), stream.seek(2), stream.read(2)) == (5, 2, b"te")
        assert archive.is_intact(hashlib.sha256(b"").hexdigest())
        assert not archive.is_intact("0" * 64)
        assert [[arrival["size"] for arrival in batch] for _, batch in archive.journal("arrivals")] == [[5, 0]]
