"""Which proxy leads to a server, as kubectl chooses it. No message quotes its URL's login."""

import ipaddress
import os
from importlib.util import find_spec
from typing import Any
from urllib.parse import unquote, urlsplit

import urllib3

from kubevet.errors import KubevetError


def set_proxy(configuration: Any, proxy_url: str | None) -> None:
    """Give the official client's configuration the cluster's `proxy-url`, else the shell's."""
    server = urlsplit(configuration.host)
    origin, proxy, exempt = "The context's proxy-url", proxy_url, ""
    if not proxy and not _loopback(server.hostname or ""):
        origin = f"{server.scheme.upper()}_PROXY"
        proxy, exempt = _variable(origin), _variable("NO_PROXY").replace("*.", ".")
    configuration.proxy, configuration.no_proxy = None, exempt
    if not proxy:
        return
    try:
        url = urllib3.util.parse_url(proxy if "://" in proxy else f"http://{proxy}")
    except ValueError:
        url = urllib3.util.Url()
    if not url.host or url.scheme not in ("http", "https", "socks5", "socks5h"):
        raise KubevetError(
            f"{origin} is not a URL that starts with http://, https:// or socks5://."
        )
    if url.scheme.startswith("socks"):
        if not find_spec("socks"):
            raise KubevetError(f"{origin} names a SOCKS proxy, which needs `pip install PySocks`.")
        url = url._replace(scheme="socks5h")  # Go lets the proxy resolve names
    elif url.auth:
        configuration.proxy_headers = urllib3.make_headers(proxy_basic_auth=unquote(url.auth))
        url = url._replace(auth=None)
    configuration.proxy = url.url


def _variable(name: str) -> str:
    return os.environ.get(name) or os.environ.get(name.lower(), "")


def _loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
