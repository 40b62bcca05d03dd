"""What the operator decides, and the combinations that are refused as unsafe."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from ipaddress import ip_address

from dmxlite.errors import InterfaceError

PASSWORD_VARIABLE = "DMXLITE_PASSWORD"
MEGABYTE = 1_000_000
_SHORTEST_PASSWORD = 12
_LIMITS = """max_request_mb max_result_mb max_work_mb max_seconds
    max_sessions max_session_mb max_all_sessions_mb idle_seconds""".split()
_LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")
_EVERY_ADDRESS = ("", "0.0.0.0", "::")


@dataclass(frozen=True, kw_only=True)
class ServerSettings:
    """The server's address, protection and limits, which are checked as it is made."""

    host: str = "127.0.0.1"
    port: int = 8765
    allow_writes: bool = False
    allow_hosts: Sequence[str] = ()
    password: str | None = field(default=None, repr=False)
    tls_cert: str | None = None
    tls_key: str | None = None
    behind_tls_proxy: bool = False
    max_request_mb: float = 16
    max_result_mb: float = 64
    max_work_mb: float = 1000
    max_seconds: float = 60
    max_sessions: int = 256
    max_session_mb: float = 200
    max_all_sessions_mb: float = 600
    idle_seconds: float = 3600

    def __post_init__(self) -> None:
        if not 0 <= self.port < 2**16:
            raise InterfaceError("the port must be from 0 to 65535")
        for name in _LIMITS:
            if not 0 < getattr(self, name) < math.inf:
                raise InterfaceError(f"--{name.replace('_', '-')} must be a number above 0")
        if self.tls_key and not self.tls_cert:
            raise InterfaceError("--tls-key needs --tls-cert")
        if any("*" in name or "/" in name or name.count(":") == 1 for name in self.allow_hosts):
            hint = "write --allow-host models.example.org, once for each name"
            raise InterfaceError("--allow-host takes a name, with no port or wildcard", hint=hint)
        if self.behind_tls_proxy or not all(map(_is_loopback, (self.host, *self.allow_hosts))):
            self._require_protection()

    @property
    def host_names(self) -> list[str]:
        """What a request's Host header may say."""
        own = () if self.host in _EVERY_ADDRESS else (self.host,)
        return [in_url(name) for name in (*_LOOPBACK_NAMES, *own, *self.allow_hosts)]

    def _require_protection(self) -> None:
        if len(self.password or "") < _SHORTEST_PASSWORD:
            raise InterfaceError(
                "a server that other machines can reach needs a password",
                hint=f"set {PASSWORD_VARIABLE} to {_SHORTEST_PASSWORD} characters or more",
            )
        if not (self.tls_cert or self.behind_tls_proxy):
            raise InterfaceError(
                "a server that other machines can reach needs TLS",
                hint="pass --tls-cert and --tls-key, or --behind-tls-proxy if a proxy provides it",
            )
        if self.host in _EVERY_ADDRESS and not self.allow_hosts:
            raise InterfaceError(
                "a server on every address needs the name that clients will use",
                hint="pass --allow-host NAME",
            )


def in_url(host: str) -> str:
    """Spell a host as a URL does, with an IPv6 address in brackets."""
    return f"[{host.strip('[]')}]" if ":" in host else host


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
