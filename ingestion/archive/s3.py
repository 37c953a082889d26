import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import cache
from typing import Any, BinaryIO, cast

import boto3
import smart_open.s3
from boto3.exceptions import Boto3Error
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError


@cache
def _client(bucket: str) -> Any:
    return boto3.client("s3", config=Config(connect_timeout=10, read_timeout=60))


@contextmanager
def _as_os_error() -> Iterator[None]:
    try:
        yield
    except (Boto3Error, BotoCoreError, ClientError) as error:
        raise OSError(f"The archive's bucket cannot be used: {error}") from error


class S3Store:
    """With a lock mode, S3's Object Lock refuses to delete a file until its retention has run out."""

    def __init__(self, bucket: str, lock_mode: str) -> None:
        self.bucket, self.lock_mode, self.client = bucket, lock_mode, _client(bucket)

    def write(self, objects: Iterable[tuple[str, BinaryIO]], *, keep_until: datetime) -> None:
        lock = {"ObjectLockMode": self.lock_mode, "ObjectLockRetainUntilDate": keep_until} if self.lock_mode else {}
        with _as_os_error():
            for name, stream in objects:
                if not self.client.list_objects_v2(Bucket=self.bucket, Prefix=name, MaxKeys=1)["KeyCount"]:
                    self.client.upload_fileobj(
                        stream, self.bucket, name, ExtraArgs={"ChecksumAlgorithm": "SHA256"} | lock
                    )

    def open(self, name: str) -> BinaryIO:
        with _as_os_error():
            # Ranged reads: a page shows a window of a huge file without fetching all of it.
            reader = smart_open.s3.open(self.bucket, name, "rb", client=self.client)
            return cast(BinaryIO, io.BufferedReader(reader, 256 * 1024))

    def names(self, folder: str) -> Iterator[str]:
        with _as_os_error():
            for page in self.client.get_paginator("list_objects_v2").paginate(Bucket=self.bucket, Prefix=f"{folder}/"):
                yield from (item["Key"] for item in page.get("Contents", ()))
