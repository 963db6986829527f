"""Downloads from a server on loopback, checked against hashlib and zipfile."""

import hashlib
import io
import os
import shutil
import stat
import subprocess
import tarfile
import threading
import zipfile

import pytest
from loopback_mirror import Mirror, send
from program import Program

CONTENT = bytes(range(256)) * 400


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


class Cache:
    def __init__(self, folder, mirror):
        self.folder = folder
        self.mirror = mirror

    def start(self, packing="plain", expected=CONTENT, algorithm="sha256"):
        words = [self.mirror.url, "download", "target", packing]
        words += [hashlib.new(algorithm, expected).hexdigest(), str(len(CONTENT))]
        return subprocess.Popen(
            [Program(beside="fetch_one").path, *words],
            env=os.environ | {"FEDBENCH_CACHE": str(self.folder), "no_proxy": "*"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def fetch(self, served, *how, code=0):
        self.mirror.files["download"] = served
        process = self.start(*how)
        output = process.communicate(timeout=60)[0]
        assert process.returncode == code, output
        return output

    def files(self):
        """Everything but locks and checksums, in the cache or beside it."""
        return {
            os.path.relpath(path, self.folder): path.read_bytes()
            for path in self.folder.parent.rglob("*")
            if path.is_file() and path.suffix not in (".lock", ".sha256")
        }


@pytest.fixture
def cache(tmp_path):
    with Mirror() as mirror:
        yield Cache(tmp_path / "cache", mirror)


def test_a_file_is_fetched_through_a_redirect_and_only_once(cache):
    def redirect(handler):
        handler.send_response(302)
        handler.send_header("Location", "/moved")
        handler.end_headers()

    cache.mirror.files["moved"] = CONTENT
    assert int(cache.fetch(redirect)) == len(CONTENT)
    assert int(cache.fetch(redirect)) == 0
    assert cache.files() == {"target": CONTENT}
    assert cache.mirror.asked == ["download", "moved"]


@pytest.mark.parametrize(
    ("served", "complaint"),
    [
        (b"<html>Please log in</html>", hashlib.sha256(CONTENT).hexdigest()),
        (CONTENT * 3, "twice as large"),
        (None, "404"),
    ],
    ids=["other bytes", "endless", "absent"],
)
def test_a_bad_download_leaves_nothing(cache, served, complaint):
    assert complaint in cache.fetch(served, code=1)
    assert cache.files() == {}


def test_a_kill_leaves_no_target_and_the_waiting_fetch_goes_on(cache):
    begun, killed = threading.Event(), threading.Event()

    def stall(handler):
        send(handler, CONTENT[:50_000], len(CONTENT))
        begun.set()
        killed.wait(60)

    cache.mirror.files["download"] = stall
    first = cache.start()
    assert begun.wait(60)
    cache.mirror.files["download"] = CONTENT
    second = cache.start()
    with pytest.raises(subprocess.TimeoutExpired):
        second.wait(0.2)
    (partial,) = cache.files()
    assert partial.startswith("unfinished/")
    first.kill()
    first.communicate()
    killed.set()
    assert len(CONTENT) - 50_000 <= int(second.communicate(timeout=60)[0]) < len(CONTENT)
    assert cache.files() == {"target": CONTENT}


@pytest.mark.parametrize("honours_ranges", [True, False])
def test_it_tries_again_and_goes_on_from_what_arrived(cache, honours_ranges):
    ranges = []

    def falter(handler):
        ranges.append(handler.headers["Range"])
        if len(ranges) == 1:
            send(handler, CONTENT[:1000], len(CONTENT))
        elif len(ranges) == 2:
            handler.send_error(503)
        elif honours_ranges:
            handler.send_response(206)
            handler.end_headers()
            handler.wfile.write(CONTENT[1000:])
        else:
            send(handler, CONTENT)

    assert int(cache.fetch(falter)) == len(CONTENT)
    assert ranges == [None, "bytes=1000-", "bytes=1000-"]
    assert cache.files() == {"target": CONTENT}


def test_what_has_changed_in_the_cache_is_put_aside_and_fetched_again(cache):
    archive = zipped({"a/b": CONTENT})
    for how, name in [((CONTENT,), ""), ((archive, "whole_zip", archive), "/a/b")]:
        shutil.rmtree(cache.folder, ignore_errors=True)
        cache.fetch(*how)
        assert int(cache.fetch(*how)) == 0
        (cache.folder / f"target{name}").write_bytes(b"mine")
        cache.fetch(*how)
        assert cache.files() == {f"target{name}": CONTENT, f"target.changed{name}": b"mine"}


def test_an_archive_unpacks_to_plain_files(cache):
    link = zipfile.ZipInfo("set/link")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    archive = zipped({"set/": b"", "set/a/é 1.png": CONTENT, "set/empty": b"", link: b"a"})
    cache.fetch(archive, "whole_zip", archive)
    assert cache.files() == {
        "target/set/a/é 1.png": CONTENT,
        "target/set/empty": b"",
        "target/set/link": b"a",
    }


def test_a_member_cannot_leave_the_folder(cache, tmp_path):
    for name in ["../../../../../out", "a/../../out", str(tmp_path / "out")]:
        archive = zipped({"first": b"1", name: b"2"})
        assert "outside the folder" in cache.fetch(archive, "whole_zip", archive, code=1)
        assert cache.files() == {}


def test_the_limit_holds_for_all_members_together(cache):
    archive = zipped({name: CONTENT for name in "abc"})
    assert "twice as large" in cache.fetch(archive, "whole_zip", archive, code=1)
    assert cache.files() == {}


def test_one_member_is_kept_if_its_own_checksum_is_right(cache):
    whole = zipped({"other": b"1", "folder/target": CONTENT})
    damaged = whole[:200] + bytes([whole[200] ^ 1]) + whole[201:]
    for served, complaint in [
        (zipped({"other": CONTENT}), "no member target"),
        (zipped({"target": b"1"}), "SHA-256 of target"),
        (whole[:-30], "not a whole zip"),
        (damaged, "not the expected file"),
    ]:
        assert complaint in cache.fetch(served, "zip_member", code=1)
        assert cache.files() == {}
    cache.fetch(whole, "zip_member")
    assert cache.files() == {"target": CONTENT}


def test_a_copy_made_by_hand_is_checked_and_kept(cache):
    copy = cache.folder / "incoming" / "download"
    copy.parent.mkdir(parents=True)
    copy.write_bytes(CONTENT[:-1])
    assert f"{copy} is not the expected file" in cache.fetch(None, code=1)
    assert cache.files() == {"incoming/download": CONTENT[:-1]}
    copy.write_bytes(CONTENT)
    cache.fetch(None)
    assert cache.files() == {"incoming/download": CONTENT, "target": CONTENT}
    assert cache.mirror.asked == []


def test_an_empty_ca_bundle_counts_as_none(cache, monkeypatch):
    """The mirror speaks no TLS, so the handshake fails, unless the certificates do so first."""
    cache.mirror.url = cache.mirror.url.replace("http:", "https:")
    monkeypatch.setenv("CURL_CA_BUNDLE", "")
    assert "certificate" not in cache.fetch(CONTENT, code=1)


def test_a_folder_appears_only_once_all_its_parts_have_their_md5(cache):
    cache.mirror.files["download2"] = b"other"
    assert "the MD5 of download2" in cache.fetch(CONTENT, "folder", CONTENT, "md5", code=1)
    assert cache.files() == {}
    cache.mirror.files["download2"] = CONTENT
    for received in (2 * len(CONTENT), 0):
        assert int(cache.fetch(CONTENT, "folder", CONTENT, "md5")) == received
    assert cache.files() == {"target/download": CONTENT, "target/download2": CONTENT}


def tarred(members):
    """A member that is text is a link to that path."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz", format=tarfile.USTAR_FORMAT) as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            if isinstance(content, str):
                member.type, member.linkname, content = tarfile.SYMTYPE, content, b""
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def test_a_tar_gives_its_plain_files_in_one_folder(cache):
    archive = tarred({"set/a": CONTENT, "set/link": "a", "../../b": b"odd", "set/c": b""})
    cache.fetch(archive, "flat_tar", archive)
    assert cache.files() == {"target/a": CONTENT, "target/b": b"odd", "target/c": b""}


@pytest.mark.parametrize(
    ("archive", "problem"),
    [
        (tarred({"a": 3 * CONTENT}), "over twice as large"),
        (tarred({"a": CONTENT})[:300], "cut short"),
        (b"<html>" * 100, "not a tar archive"),
    ],
    ids=["large", "short", "other"],
)
def test_a_bad_tar_leaves_nothing(cache, archive, problem):
    assert problem in cache.fetch(archive, "flat_tar", archive, code=1)
    assert cache.files() == {}
