"""Keep requests to this machine's own servers away from a proxy, which could not reach them."""

import os
import urllib.request

LOOPBACK = ("127.0.0.1", "localhost")


def exempt_loopback() -> str | None:
    """Where a proxy is set, add loopback to NO_PROXY, which Prefect's clients obey. Returns its new value."""
    proxies = urllib.request.getproxies()
    exempt = [host.strip() for host in proxies.pop("no", "").split(",") if host.strip()]
    if not proxies or "*" in exempt or set(LOOPBACK) <= set(exempt):
        return None
    if not urllib.request.getproxies_environment():
        # These are macOS's own settings, which Python ignores once the environment has any.
        os.environ.update({f"{scheme}_proxy": url for scheme, url in proxies.items()})
    hosts = ",".join(dict.fromkeys([*exempt, *LOOPBACK]))
    os.environ["NO_PROXY"] = os.environ["no_proxy"] = hosts
    return hosts
