from typing import Any

from django.core.management.base import BaseCommand
from django.utils import timezone
from tqdm import tqdm

from ingestion.receiving import recover_from_archive
from reconweb import pipeline


class Command(BaseCommand):
    help = "After a restore: ingest the archived files that the database lacks, in their order of arrival."

    def handle(self, *args: Any, **options: Any) -> None:
        recovered = 0
        for files in tqdm(recover_from_archive(), unit="batch", disable=None, leave=False, delay=1):
            if files:
                pipeline.process_everything(files[0].received_at)
                recovered += len(files)
        pipeline.follow_up(timezone.now(), wait=True)
        self.stdout.write(f"Files recovered: {recovered}.")
