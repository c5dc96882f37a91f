"""Servers on loopback."""

import threading
from contextlib import contextmanager

import trustme
from werkzeug.serving import make_server


def certificates(folder):
    """An authority's and a server's. They hold on any date, since a test may move Python's."""
    authority, paths = trustme.CA(), (str(folder / "authority.pem"), str(folder / "azure.pem"))
    authority.cert_pem.write_to_path(paths[0])
    authority.issue_cert("localhost").private_key_and_cert_chain_pem.write_to_path(paths[1])
    return paths


def proxy_settings(address):
    """Only loopback is reached directly. In both cases, since libraries differ in which wins."""
    settings = dict.fromkeys(("http_proxy", "https_proxy"), f"http://{address}")
    settings["no_proxy"] = "127.0.0.1,localhost"
    return settings | {name.upper(): value for name, value in settings.items()}


@contextmanager
def serving(app, tls=None):
    server = make_server("127.0.0.1", 0, app, threaded=True, ssl_context=tls)
    threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
    try:
        yield server.port
    finally:
        server.shutdown()
