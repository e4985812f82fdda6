import stat
from urllib.parse import urlsplit

import httpx
import pytest

from lineament import LineamentError
from lineament.labelling.address import listen


@pytest.fixture
def client(job):
    with job.serving() as url, httpx.Client(base_url=url, trust_env=False, timeout=60) as client:
        yield client


def test_nothing_is_served_without_the_token_or_to_another_site(client, job):
    url = urlsplit(str(client.base_url))
    origin, edit = f"http://{url.netloc}", {"image": 1, "base": 0, "tab": "tab-a", "document": {"scale": 2}}
    assert url.hostname == "127.0.0.1"
    for path in ("/", "/api/start", "/main.js", "/wrong/api/start", "/é/", f"{url.path[:-2]}/api/start"):
        assert client.get(origin + path).status_code == 403
    for headers in ({"Host": "photos.example"}, {"Origin": "http://photos.example"}, {"Origin": "null"}):
        assert client.get("api/start", headers=headers).status_code == 403
        assert client.post("api/put_image", json=edit, headers=headers).status_code == 403
    assert job.work.annotation(1).scale is None
    assert client.post("api/put_image", json=edit, headers={"Origin": origin}).json() == 1
    assert "default-src 'none'" in client.get("").headers["Content-Security-Policy"]


def test_only_listed_images_and_the_page_are_served(client):
    place = {"level": 0, "column": 0, "row": 0}
    assert client.get("api/tile", params={"image": 1, **place}).headers["Content-Type"] == "image/jpeg"
    assert client.get("api/tile", params={"image": 13, **place}).status_code == 404
    assert client.get("api/tile", params={"image": "leaf1.png", **place}).status_code == 422
    assert client.get("%2e%2e/server.py").status_code == 404


def test_a_malformed_edit_changes_nothing(client, job):
    for document in ({"scale": -1}, {"verdict": "maybe"}, {"objects": [{"marks": {"0": {"at": [1e99, 0]}}}]}):
        edit = {"image": 1, "base": 0, "tab": "tab-a", "document": document}
        assert client.post("api/put_image", json=edit).status_code == 422
    assert client.post("api/put_image", content=b"{").status_code == 422
    assert client.post("api/ask", json={"image": 1, "verb": "find"}).text.startswith("there is no model yet")
    assert job.work.state(1) == "new"


def test_the_address_is_private_and_is_used_again_only_on_its_own_port(tmp_path):
    listener, first = listen(tmp_path, None)
    first.keep(tmp_path)
    assert stat.S_IMODE((tmp_path / "address").stat().st_mode) == 0o600
    with listener:
        other_listener, other = listen(tmp_path, None)
        other_listener.close()
        assert other.token != first.token
        with pytest.raises(LineamentError, match=f"port {first.port}: .*--port"):
            listen(tmp_path, first.port)
    listener, again = listen(tmp_path, None)
    listener.close()
    assert again == first
