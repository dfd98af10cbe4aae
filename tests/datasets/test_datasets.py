import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from unittest.mock import Mock

import numpy as np
import pooch
import pytest

import tetoolkit as te
from tetoolkit import datasets
from tetoolkit.datasets import download

EXTRACT = "SFI-heartRate_breathVol_bloodOx-extract.txt"
CONTENT = b"% heart, chest, oxygen\n" + b"".join(
    b"%d.5 %d %d\n" % (70 + i % 7, i * i % 11, i % 5) for i in range(40)
)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        status = self.server.statuses.pop(0) if self.server.statuses else 200
        if status is None:  # no answer until the client gives up
            self.rfile.read()
            return
        self.send_response(status)
        self.send_header("Content-Length", str(len(self.server.content)))
        self.end_headers()
        self.wfile.write(self.server.content)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    """A stand-in for the public host, which serves one made-up file, and an empty cache."""
    registry = tmp_path / "registry.txt"
    registry.write_text(f"sleep_apnoea/{EXTRACT} {hashlib.sha256(CONTENT).hexdigest()}")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.content, server.statuses = [], CONTENT, []
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setattr(download, "HOST", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setattr(download, "_REGISTRY", registry)
        monkeypatch.setattr(pooch, "os_cache", lambda _: tmp_path / "cache")
        monkeypatch.setattr(pooch.core, "time", Mock())  # no waiting between attempts
        monkeypatch.delenv("TETOOLKIT_DATA", raising=False)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield server
        server.shutdown()


def test_a_file_is_downloaded_once_from_its_pinned_commit(server):
    assert datasets.sleep_apnoea().identical(datasets.sleep_apnoea())
    assert datasets.sleep_apnoea().sel(channel="heart")[0] == 70.5
    commit = "d773508cf9cd76f00c05ed41fd273cc868f79ca3"
    assert server.requests == [f"/jlizier/jidt/{commit}/demos/data/{EXTRACT}"]


def test_a_damaged_cache_is_replaced(server):
    download.fetch("sleep_apnoea", EXTRACT).write_bytes(b"1 2 3")
    assert download.fetch("sleep_apnoea", EXTRACT).read_bytes() == CONTENT


def test_a_download_with_another_hash_is_not_kept(server, tmp_path):
    server.content = b"<html>Please log in</html>"
    with pytest.raises(datasets.UnavailableError, match="hash differs"):
        datasets.sleep_apnoea()
    assert not any(path.is_file() for path in (tmp_path / "cache").rglob("*"))


def test_a_download_is_tried_again(server, monkeypatch):
    monkeypatch.setattr(download, "_TIMEOUT_SECONDS", 1)
    server.statuses = [None, 429]
    assert download.fetch("sleep_apnoea", EXTRACT).read_bytes() == CONTENT
    assert len(server.requests) == 3


@pytest.mark.parametrize(("status", "cause"), [(404, "Not Found.*newer"), (429, "Too Many.*later")])
def test_a_refusal_is_not_called_being_offline(server, status, cause):
    server.statuses = [status] * 3
    with pytest.raises(datasets.UnavailableError, match=f"{status} .{cause}") as error:
        datasets.sleep_apnoea()
    assert "offline" not in str(error.value)


def test_offline_it_says_what_to_do(server):
    server.shutdown()
    server.server_close()
    with pytest.raises(datasets.UnavailableError, match=rf"offline.*/{EXTRACT}.*TETOOLKIT_DATA"):
        datasets.sleep_apnoea()


def test_the_users_folder_is_checked_and_replaces_the_download(server, tmp_path, monkeypatch):
    monkeypatch.setenv("TETOOLKIT_DATA", str(tmp_path))
    with pytest.raises(datasets.UnavailableError, match="is missing"):
        datasets.sleep_apnoea()
    path = tmp_path / "sleep_apnoea" / EXTRACT
    path.parent.mkdir()
    path.write_bytes(CONTENT[:-2])
    with pytest.raises(datasets.UnavailableError, match="hash differs"):
        datasets.sleep_apnoea()
    path.write_bytes(CONTENT)
    assert datasets.sleep_apnoea().shape == (3, 40)
    assert server.requests == []


def test_every_real_recording_matches_its_hash_and_loads(shared, monkeypatch):
    monkeypatch.setenv("TETOOLKIT_DATA", str(shared / "data"))
    contacts = sorted(c for row in datasets.SEIZURE_LAYOUT for c in row if c is not None)
    for number in range(1, 9):
        for phase in ("pre", "ictal"):
            data = datasets.seizure(number, phase)
            assert (data.sizes["time"], data.attrs["sampling_rate"]) == (4000, 400)
            assert data["channel"].values.tolist() == contacts
    for subject in datasets.SUBJECTS:
        for posture in ("supine", "upright"):
            assert 400 < datasets.cardiovascular(subject, posture).sel(channel="rr").mean() < 1500
    assert datasets.sleep_apnoea().shape == (3, 1201)
    assert datasets.sleep_apnoea(full=True).shape == (3, 34000)
    assert datasets.gas_furnace().sel(channel="co2")[0] == 53.8
    assert np.unique(datasets.hair_dryer().sel(channel="voltage")).tolist() == [3.41, 6.41]
    assert datasets.groundwater().sel(time="2018-12-04").values == pytest.approx(
        [0.0125, 3e-4, 15.05]
    )


def test_unknown_recordings_are_refused_before_any_download(server):
    with pytest.raises(te.InputError, match="from 1 to 8"):
        datasets.seizure(9)
    with pytest.raises(te.InputError, match="Did you mean 'ictal'"):
        datasets.seizure(1, "ict")
    with pytest.raises(te.InputError, match="Unknown subject"):
        datasets.cardiovascular("../be")
    assert server.requests == []
