import os
import shutil
import subprocess

from tests.support.ports import free_port
from tests.support.process import Process


def find_program(name):
    path = shutil.which(name, path=os.pathsep.join([*os.get_exec_path(), "/usr/sbin", "/usr/local/sbin"]))
    assert path, f"{name} is missing: run `make setup`"
    return path


class Broker(Process):
    """A real Mosquitto.

    `config` holds further lines for mosquitto.conf, which follow the loopback listener on `port`.
    `users` maps names to passwords and shuts anonymous clients out. `acl` is the text of an ACL file.
    `persistent` keeps sessions and retained messages through a clean restart.
    """

    def __init__(self, folder, *, port=None, config=(), users=None, acl=None, persistent=False):
        self.folder = folder
        self.port = port or free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self.config, self.users, self.acl, self.persistent = list(config), users, acl, persistent
        super().__init__("mosquitto", [find_program("mosquitto"), "-c", folder / "mosquitto.conf"])

    def start(self):
        """Changes to `config`, `users` and `acl` take effect here."""
        lines = [
            # Mosquitto started by root would otherwise become a user who cannot read the test's files.
            *(["user root"] if os.geteuid() == 0 else []),
            f"allow_anonymous {'false' if self.users else 'true'}",
            "max_queued_messages 0",
            "set_tcp_nodelay true",
        ]
        if self.persistent:
            lines += ["persistence true", f"persistence_location {self.folder}/"]
        if self.users:
            passwords = self._write("passwords", "".join(f"{name}:{word}\n" for name, word in self.users.items()))
            subprocess.run([find_program("mosquitto_passwd"), "-U", passwords], check=True, capture_output=True)
            lines.append(f"password_file {passwords}")
        if self.acl is not None:
            lines.append(f"acl_file {self._write('acl', self.acl)}")
        self._write("mosquitto.conf", "\n".join([*lines, f"listener {self.port} 127.0.0.1", *self.config, ""]))
        return super().start()

    def wait_ready(self):
        self.wait_for_line(" running")

    def _write(self, name, text):
        path = self.folder / name
        path.touch(0o600)
        path.write_text(text)
        return path
