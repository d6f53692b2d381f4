"""`rvflow fetch`, always through a mirror that the test serves on the loopback address."""

import base64
import gzip
import hashlib
import io
import subprocess
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pysam
import pytest

import genome
from helpers import rvflow
from rvflow.fetch.catalog import Download, resources
from rvflow.fetch.download import download
from rvflow.runtime.errors import InputError

FASTA = b">chr1\n" + genome.SEQUENCES["chr1"].encode() + b"\n"
KNOWN = resources("GRCh38")


class Mirror(BaseHTTPRequestHandler):
    def do_HEAD(self):
        server = self.server
        if (content := server.files.get("https:/" + self.path)) is None:
            return self.send_error(404)
        start = int(self.headers.get("Range", "bytes=0-")[6:-1]) if server.has_ranges else 0
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", str(len(content) - start))
        self.send_header("x-goog-hash", "crc32c=AAAA")
        self.send_header(
            "x-goog-hash", f"md5={base64.b64encode(hashlib.md5(content).digest()).decode()}"
        )
        self.end_headers()
        return content[start:]

    def do_GET(self):
        self.server.asked.append((self.path.rpartition("/")[2], self.headers.get("Range")))
        body = self.do_HEAD() or b""
        self.wfile.write(self.server.change(body) if len(body) > 200 else body)

    def log_message(self, *_):
        pass


@pytest.fixture
def mirror(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    server = ThreadingHTTPServer(("127.0.0.1", 0), Mirror)
    server.files, server.asked, server.has_ranges, server.change = {}, [], True, bytes
    server.url = f"http://127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def publish(mirror, name, content):
    [wanted] = KNOWN[name].downloads
    mirror.files[wanted.url], file = content, wanted.url.rpartition("/")[2]
    if wanted.method == "sum":
        sums = subprocess.run(["sum"], input=content, capture_output=True).stdout.decode().strip()
        mirror.files[wanted.checksum] = f"1 1 other.tar.gz\n{sums} {file}\n".encode()
    elif wanted.method == "md5":
        mirror.files[wanted.checksum] = f"{hashlib.md5(content).hexdigest()}  {file}\n".encode()
    return wanted


def test_resources_arrive_ready_to_use_and_only_once(mirror, tmp_path):
    publish(mirror, "genome", gzip.compress(FASTA))
    scores = genome.indexed(
        tmp_path / "am.tsv.gz", "#CHROM\tPOS\n" + genome.tabbed(("chr1", n) for n in range(1, 500))
    )
    publish(mirror, "alphamissense", scores.read_bytes())
    with tarfile.open(fileobj=(archive := io.BytesIO()), mode="w:gz") as tar:
        tar.add(scores, "homo_sapiens/115_GRCh38/info.txt")
    publish(mirror, "vep", archive.getvalue())
    folder = tmp_path / "resources"
    command = (
        "fetch",
        "GRCh38",
        folder,
        "genome",
        "alphamissense",
        "vep",
        "primateai",
        "--mirror",
        mirror.url,
    )
    text = rvflow(*command).text
    assert (folder / "genome/GRCh38.primary_assembly.genome.fa").read_bytes() == FASTA
    assert list(
        pysam.TabixFile(str(folder / "alphamissense/AlphaMissense_hg38.tsv.gz")).fetch("chr1", 6, 7)
    ) == ["chr1\t7"]
    assert (folder / "vep/cache/homo_sapiens/115_GRCh38/info.txt").is_file()
    assert f"annotations.vep.cache: {folder}/vep/cache/homo_sapiens/115_GRCh38" in text
    assert "primateai: licence non-commercial; get it yourself: https://basespace" in text
    assert len([path for path in folder.rglob("*") if path.is_file()]) == 4
    mirror.asked.clear()
    rvflow(*command)
    assert not mirror.asked


def test_one_missing_resource_stops_no_other_and_restricted_ones_are_only_named(mirror, tmp_path):
    publish(mirror, "genes", FASTA)
    done = rvflow("fetch", "GRCh38", tmp_path, "--mirror", mirror.url, fails=True)
    assert "genes is ready" in done.stdout and "deepsea_predict.pth answered 404" in done.stderr
    assert "cadd: about 80 GB, licence non-commercial; fetched only if you name it" in done.stdout
    assert "CADD" not in done.stderr


@pytest.mark.parametrize("has_ranges", [True, False])
def test_a_broken_download_is_resumed(mirror, tmp_path, has_ranges):
    wanted, path = publish(mirror, "genes", FASTA), tmp_path / "gencode.v47.annotation.gtf.gz"
    pieces = iter([1000, 0])
    mirror.has_ranges, mirror.change = has_ranges, lambda body: body[: next(pieces, None)]
    with pytest.raises(InputError, match="Run the command again to resume"):
        download(wanted, path, mirror.url)
    assert not path.exists()
    download(wanted, path, mirror.url)
    assert path.read_bytes() == FASTA
    assert mirror.asked[-1] == (path.name, "bytes=1000-" if has_ranges else None)


@pytest.mark.parametrize("name", ["genes", "vep", "alphamissense", "git"])
def test_a_corrupt_download_is_deleted(mirror, tmp_path, name):
    if name == "git":
        blob = subprocess.run(
            ["git", "hash-object", "--stdin"], input=FASTA, capture_output=True
        ).stdout
        wanted = Download("https://example.org/file", "git", blob.decode().strip())
        mirror.files[wanted.url] = FASTA
    else:
        wanted = publish(mirror, name, FASTA)
    path, mirror.change = tmp_path / wanted.url.rpartition("/")[2], bytes.lower
    with pytest.raises(InputError, match="arrived with checksum"):
        download(wanted, path, mirror.url)
    assert not list(tmp_path.iterdir())
    mirror.change = bytes
    download(wanted, path, mirror.url)
    assert path.read_bytes() == FASTA
