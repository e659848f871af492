"""The names under which the server may be reached, and the pages that may call it."""

import ipaddress
import re
from typing import NamedTuple, Optional
from urllib.parse import urlsplit

from refnet.util import UserError


class Site(NamedTuple):
    name: str  # in lower-case ASCII, as a browser sends it
    port: Optional[int]  # None for those of http and https, which a browser leaves out


def site(address: str) -> Optional[Site]:
    """Of `name`, `name:port` or a URL, if it is one of them."""
    try:
        url = urlsplit(address if "://" in address else f"//{address}")
        name, port = (url.hostname or "").encode("idna").decode(), url.port
    except ValueError:
        return None
    is_name = re.fullmatch(r"[\w.:-]+", name) and "@" not in url.netloc
    return Site(name, None if port in (80, 443) else port) if is_name else None


def public_site(flag: str) -> Optional[Site]:
    """What `--public_host` names, if it is given."""
    found = site(flag.strip())
    if flag and not found:
        raise UserError(f"--public_host takes one name, like chat.example.org or chat.example.org:8443, not {flag!r}")
    return found


def is_loopback(name: str) -> bool:
    """Whether a name or address can only mean this machine."""
    try:
        return name == "localhost" or ipaddress.ip_address(name).is_loopback
    except ValueError:
        return False


def objection(host: str, origin: Optional[str], local: bool, public: Optional[Site]) -> Optional[str]:
    """Why a request with these headers is refused, if it is. `local` says that the server listens on loopback.

    Another site's page must reach us neither under a name of its own nor from its own origin. A proxy may send the
    public name as the host, with or without its port, or put our own address in its place.
    """
    asked = site(host)
    if local and not (asked and (is_loopback(asked.name) or (public and asked.name == public.name))):
        return "the Host header must be localhost, a loopback address, or the name given with --public_host"
    if origin is not None and site(origin) not in {asked, public} - {None}:
        return (
            "pages of another origin may not use this server. Behind a reverse proxy, start it with "
            "--public_host=NAME, or NAME:PORT if the page's address has a port"
        )
    return None
