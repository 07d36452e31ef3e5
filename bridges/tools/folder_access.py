"""Confines the tools to a session's folder. All their reads and writes go through here."""

import contextlib
import copy
import os
import secrets
import stat
from pathlib import Path

from routedeck.core.base.home import HOME_VARIABLE, Home
from routedeck.core.base.system import folded
from routedeck.core.base.umask import OWN_UMASK, make_folders, umask_in
from routedeck.core.model.backend import ALLOWED, ApprovalRequest, Consent, SessionHost, SessionSpec
from routedeck.core.rules.key_files import holds_private_key, named_as_key_file
from routedeck.core.text.terminal_safe import encodable

MAX_FILE_MIB = 32
_SNIFFED = 8192
_MAX_PATH = 4096


class ToolError(Exception):
    """An error that is returned to the model, which may try something else."""


class KeyFile(ToolError):
    def __init__(self, name: str) -> None:
        super().__init__(f"{name} may hold secrets, so a read-only task cannot read it.")
        self.name = name


class NotText(ToolError):
    pass


def key_file_request(tool: str, name: str) -> ApprovalRequest:
    detail = f"{encodable(name)} may hold secrets, which the model's provider would get."
    return ApprovalRequest(kind="other", tool=tool, detail=detail, always_ask=True)


def private_home(spec: SessionSpec) -> Path | None:
    """routedeck's home, if it lies in the folder of a child with less than `full` permission."""
    if spec.permission == "full" or HOME_VARIABLE not in spec.env:
        return None
    home, folder = Home.of(spec.env).folder, spec.cwd.resolve()
    return home if home.is_relative_to(folder) else None


class FolderAccess:
    def __init__(self, spec: SessionSpec, host: SessionHost) -> None:
        self.spec = spec
        self.host = host
        self.root = Path(os.path.realpath(spec.cwd))
        self._guards_keys = spec.guards_key_files
        self.asks = spec.permission != "full"
        self.off_limits = private_home(spec)

    async def require_approval(self, proposal: ApprovalRequest) -> Consent:
        consent = await self.host.approve(proposal) if self.asks else ALLOWED
        if not consent:
            raise ToolError(consent.refusal)
        return consent

    def unguarded(self) -> "FolderAccess":
        """The same folder, with its key files readable."""
        opened = copy.copy(self)
        opened._guards_keys = False
        return opened

    async def ask_to_read(self, tool: str, key_file: KeyFile) -> None:
        """Return once the operator allows one call to read the key file, or raise."""
        if self.spec.permission == "readonly":
            raise key_file
        await self.require_approval(key_file_request(tool, key_file.name))

    def resolve(self, name: str) -> Path:
        """The real path of a name, which need not exist. Raises if it is out of bounds."""
        if len(name) > _MAX_PATH:
            raise ToolError(f"A path has at most {_MAX_PATH} characters.")
        path = Path(os.path.realpath(self.root / name))
        # At a symlink loop, realpath stops and leaves the later links unresolved.
        if not path.is_relative_to(self.root) or os.path.realpath(path) != str(path):
            raise ToolError(f"{name} is outside the working folder.")
        if self.off_limits and folded(f"{path}/").startswith(folded(f"{self.off_limits}/")):
            raise ToolError(f"{name} is routedeck's own, and holds other runs' work.")
        return path

    def read(self, name: str) -> bytes:
        path = self.resolve(name)
        size = _regular(path, name).st_size
        if self._guards_keys and any(map(named_as_key_file, (self.root / name, path))):
            raise KeyFile(name)
        with open(path, "rb", opener=_open_no_follow) as file:
            if b"\0" in file.peek(_SNIFFED)[:_SNIFFED]:
                raise NotText(f"{name} is not a text file.")
            if size > MAX_FILE_MIB << 20:
                raise ToolError(f"{name} is larger than the limit of {MAX_FILE_MIB} MiB.")
            content = file.read(size)
        if self._guards_keys and holds_private_key(content):
            raise KeyFile(name)
        return content

    def write(self, name: str, content: bytes) -> None:
        """Replace the file atomically, so that a full disk cannot leave half of it."""
        path = self.resolve(name)
        old = _regular(path, name) if os.path.lexists(path) else None
        if old and not os.access(path, os.W_OK):
            raise ToolError(f"{name} is write-protected.")
        umask = umask_in(self.spec.env)
        make_folders(path.parent, umask)
        draft = path.with_name(f".routedeck-{secrets.token_hex(6)}")
        try:
            with draft.open("xb") as file:
                if old:
                    with contextlib.suppress(PermissionError):
                        os.fchown(file.fileno(), old.st_uid, old.st_gid)
                    os.fchmod(file.fileno(), stat.S_IMODE(old.st_mode))
                elif umask != OWN_UMASK:
                    os.fchmod(file.fileno(), 0o666 & ~umask)
                file.write(content)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def _regular(path: Path, name: str) -> os.stat_result:
    status = path.lstat()
    if stat.S_ISDIR(status.st_mode):
        raise ToolError(f"{name} is a folder.")
    if not stat.S_ISREG(status.st_mode):
        raise NotText(f"{name} is not a regular file.")
    return status


def _open_no_follow(path: str, flags: int) -> int:
    """Opens without following or blocking, in case a link or a pipe has replaced the file."""
    return os.open(path, flags | os.O_NOFOLLOW | os.O_NONBLOCK)
