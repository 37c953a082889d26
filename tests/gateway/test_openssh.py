"""The same gateway against a real sshd, with keys of the test's own."""

import getpass
import os
import random
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

from ingestion.gateway import pool
from ingestion.gateway.connection import AutoClient, Declined
from ingestion.gateway.models import AutoClientServer, Folder
from reconweb.processes import end, end_with_parent, free_port, is_listening, wait_until
from tests.gateway.helpers import archived, state, visit

SSHD = shutil.which("sshd", path=f"{os.environ.get('PATH', '')}:/usr/sbin")
pytestmark = pytest.mark.skipif(not SSHD, reason="OpenSSH is not installed")


@pytest.fixture
def openssh(db, tmp_path, settings, monkeypatch):
    for name, kind in [("ed25519", "ed25519"), ("rsa", "rsa"), ("client", "ed25519")]:
        subprocess.run(["ssh-keygen", "-q", "-t", kind, "-b", "2048", "-N", "", "-f", tmp_path / name], check=True)
    for folder in Folder:
        (tmp_path / folder).mkdir()
    port = free_port()
    (tmp_path / "sshd_config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {tmp_path}/ed25519\nHostKey {tmp_path}/rsa\n"
        f"AuthorizedKeysFile {tmp_path}/client.pub\nAuthenticationMethods publickey\nStrictModes no\nPidFile none\n"
        f"UsePAM {'yes' if os.geteuid() == 0 else 'no'}\nDisableForwarding yes\n"
        f"Subsystem sftp internal-sftp\nForceCommand internal-sftp -d {tmp_path}\n"
    )
    if os.geteuid() == 0:
        # sshd as root needs this empty folder, which its service would make.
        Path("/run/sshd").mkdir(exist_ok=True)
    sshd = subprocess.Popen([SSHD, "-D", "-e", "-f", tmp_path / "sshd_config"], preexec_fn=end_with_parent)
    wait_until(lambda: is_listening(port), what="sshd to start", seconds=10)
    settings.RECON_SETTLE_SECONDS = 0
    monkeypatch.setenv("RECON_AUTOCLIENT_KEY_FILE", str(tmp_path / "client"))
    row = AutoClientServer.objects.create(
        name="openssh",
        host="127.0.0.1",
        port=port,
        username=getpass.getuser(),
        secret_variable="RECON_AUTOCLIENT_KEY",
        host_key=(tmp_path / "ed25519.pub").read_text(),
    )
    yield SimpleNamespace(row=row, root=tmp_path)
    pool.close_all()
    end(sshd)


def test_files_of_every_size_are_taken_from_openssh(openssh):
    contents = [random.Random(size).randbytes(size) for size in (0, 300, 32_768, 100_000, 5_000_000)]
    for number, content in enumerate(contents):
        (openssh.root / "reception" / f"{number} Zürich.fin").write_bytes(content)
    (openssh.root / "reception" / "subfolder").mkdir()

    visit(openssh, openssh)

    assert state(openssh).last_error == ""
    assert archived() == contents
    assert [path.name for path in (openssh.root / "reception").iterdir()] == ["subfolder"]


def test_an_upload_to_openssh_replaces_nothing_whichever_host_key_is_pinned(openssh):
    openssh.row.host_key = (openssh.root / "rsa.pub").read_text()
    with AutoClient(openssh.row) as client:
        client.write(Folder.STAGING, "r.ia", b"first" * 20_000)
        client.rename("r.ia", source=Folder.STAGING, target=Folder.EMISSION)
        client.write(Folder.STAGING, "r.ia", b"second")
        with pytest.raises(Declined):
            client.rename("r.ia", source=Folder.STAGING, target=Folder.EMISSION)
    assert (openssh.root / "emission" / "r.ia").read_bytes() == b"first" * 20_000
