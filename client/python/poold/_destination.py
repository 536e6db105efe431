"""Finds the daemon as poolctl does."""

import fcntl
import json
import os
import stat
import struct
from dataclasses import dataclass, field
from pathlib import Path

SYSTEM_SOCKET = Path("/run/poold/poold.sock")
USERS_SOCKET = Path("/run/poold/users.sock")
_FLOCK = struct.Struct("hhqqi4x")


@dataclass(frozen=True)
class Destination:
    address: str
    certificate: bytes = field(repr=False)
    token: str = field(repr=False)

    @property
    def socket(self) -> Path | None:
        return _socket_of(self.address)

    @property
    def addresses(self) -> list[str]:
        return [self.address] if self.socket else [one.strip() for one in self.address.split(",")]

    def runs_commands_as_caller(self) -> bool:
        """Whether the socket is one's own, or the one for local users, which alone is open to all."""
        if not self.socket:
            return False
        # The lock file has the same owner, and is there while the socket is being replaced.
        for path in (self.socket, lock_file_of(self.socket)):
            try:
                status = path.stat()
            except OSError:
                continue
            return status.st_uid == os.geteuid() or (not self.token and bool(status.st_mode & stat.S_IWOTH))
        return False


def find(address: str | None, ca_cert: str | os.PathLike[str] | None, token: str | None,
         context: str | None) -> Destination:
    address = address or (None if context else os.environ.get("POOLD_ADDR"))
    saved = _saved_context(context) if context or not address else {}
    if address and address != saved.get("address"):
        saved = {}  # Its token is for its own address alone.
    address = address or saved.get("address") or f"unix:{_local_socket()}"
    is_socket = _socket_of(address) is not None
    if not is_socket and any(":" not in one or "/" in one for one in address.split(",")):
        raise ValueError(f"{address!r} is not unix:PATH or HOST:PORT, or HOST:PORT,HOST:PORT...")

    def setting(variable: str, key: str) -> str:
        return "" if is_socket or (context and saved.get(key)) else os.environ.get(variable, "")

    ca_cert = ca_cert or setting("POOLD_CA_CERT", "certificate")
    certificate = (Path(ca_cert).read_text("utf-8-sig") if ca_cert else saved.get("certificate", "")).encode()
    if ca_cert and b"BEGIN CERTIFICATE" not in certificate:
        raise ValueError(f"{ca_cert} is not a certificate in PEM")
    if token is not None and not token.strip():
        raise ValueError("the token is empty")  # On a socket, no token would mean every permission.
    token = (token or setting("POOLD_TOKEN", "token") or saved.get("token", "")).lstrip("\ufeff").strip()
    if not all("!" <= character <= "~" for character in token):
        raise ValueError("the token has characters that no token has")
    return Destination(address, certificate, token)


def lock_file_of(socket: Path) -> Path:
    return socket.with_name(socket.name + ".lock")


def has_keeper(socket: Path) -> bool:
    """The keeper holds the lock for as long as it may start another server."""
    try:
        with lock_file_of(socket).open("rb") as file:
            holder = fcntl.fcntl(file, fcntl.F_OFD_GETLK, _FLOCK.pack(fcntl.F_WRLCK, os.SEEK_SET, 0, 0, 0))
    except OSError:
        return False
    return bool(_FLOCK.unpack(holder)[0] != fcntl.F_UNLCK)


def why_unanswered(socket: Path) -> str:
    if socket == _own_socket() and has_keeper(_system_socket()):
        return f"nothing answers there; start poold, or use the system's daemon with POOLD_ADDR=unix:{_system_socket()}"
    return "nothing answers there"


def _socket_of(address: str) -> Path | None:
    return Path(address.removeprefix("unix:").removeprefix("//")) if address.startswith("unix:") else None


def _xdg_folder(variable: str, under_home: str) -> Path:
    return Path(os.environ.get(variable) or Path(os.environ.get("HOME") or "/", under_home), "poold")


def _own_state() -> Path:
    return _xdg_folder("XDG_STATE_HOME", ".local/state")


def _own_socket() -> Path:
    runtime = os.environ.get("XDG_RUNTIME_DIR")
    return (Path(runtime, "poold") if runtime else _own_state()) / "poold.sock"


def _system_socket() -> Path:
    is_admin = os.geteuid() == 0 or os.access(SYSTEM_SOCKET, os.R_OK | os.W_OK)
    return USERS_SOCKET if not is_admin and has_keeper(USERS_SOCKET) else SYSTEM_SOCKET


def _local_socket() -> Path:
    # Someone whose own daemon is down must not have their jobs go to the system's.
    has_own = os.path.exists(_own_socket()) or os.path.exists(_own_state())
    return _own_socket() if has_own or not os.path.exists(SYSTEM_SOCKET.parent) else _system_socket()


def _saved_context(name: str | None) -> dict[str, str]:
    """Empty for the local daemon."""
    name = name or os.environ.get("POOLD_CONTEXT")
    file = _xdg_folder("XDG_CONFIG_HOME", ".config") / "contexts.json"
    if name == "local" or not (name or os.path.exists(file)):
        return {}
    try:
        root = json.loads(file.read_text("utf-8-sig")) if file.exists() else {}
        name = name or root["current"]
        saved = dict(root.get("contexts", {}).get(name, {}))
    except (ValueError, LookupError, TypeError, AttributeError):
        raise ValueError(f"{file} is damaged; mend it or remove it") from None
    if name != "local" and not saved.get("address"):
        raise ValueError(f"there is no context {name!r}")
    return saved
