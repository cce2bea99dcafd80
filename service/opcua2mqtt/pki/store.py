"""The folders of a `pki_dir`. Certificates are matched by content, so a file may have any name."""

import re
import secrets
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from cryptography import x509

from opcua2mqtt.pki.certificates import PkiError, fingerprint, to_der
from opcua2mqtt.pki.files import read_certificates, read_revocation_lists, shown, write_new

MAX_REJECTED = 100
_OUR_FILE_NAME = re.compile(r"[0-9a-f]{64}\.der")


def files_in(folder: Path) -> list[Path]:
    """Hidden entries are left out: they are half-written files, or the inner links of a Kubernetes volume."""
    try:
        return sorted(path for path in folder.iterdir() if not path.name.startswith(".") and not path.is_dir())
    except FileNotFoundError:
        return []
    except OSError as error:
        raise PkiError(f"cannot read the folder {shown(folder)}: {error.strerror}") from None


def certificates_in(folder: Path) -> Iterator[tuple[Path, x509.Certificate]]:
    """A file that is no certificate trusts nobody, so it is passed over. `validate` and `cert list` name it."""
    for path in files_in(folder):
        with suppress(PkiError):
            yield from ((path, certificate) for certificate in read_certificates(path))


class TrustStore:
    """The trusted and rejected certificates and the revocation lists of one `pki_dir`."""

    def __init__(self, pki_dir: Path) -> None:
        self.trusted = pki_dir / "trusted"
        self.rejected = pki_dir / "rejected"
        self.crl = pki_dir / "crl"

    def make_folders(self) -> None:
        for folder in (self.trusted, self.rejected, self.crl):
            try:
                folder.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise PkiError(f"cannot create {shown(folder)}: {error.strerror}") from None

    def trusted_certificates(self) -> list[x509.Certificate]:
        return [certificate for _, certificate in certificates_in(self.trusted)]

    def revocation_lists(self) -> list[tuple[Path, x509.CertificateRevocationList]]:
        """Raises over a file that cannot be read, since that one may hold the revocation that matters."""
        return [(path, each) for path in files_in(self.crl) for each in read_revocation_lists(path)]

    def trust(self, certificate: x509.Certificate) -> Path:
        """Put the certificate in trusted/ and take it out of rejected/."""
        saved = _save(self.trusted, certificate)
        for path in [path for path, each in certificates_in(self.rejected) if each == certificate]:
            try:
                path.unlink(missing_ok=True)
            except OSError as error:
                raise PkiError(f"cannot remove {shown(path)}: {error.strerror}") from None
        return saved

    def reject(self, certificate: x509.Certificate) -> Path:
        """Keep the certificate in rejected/ for the user to look at, at the cost of the oldest ones there."""
        saved = _save(self.rejected, certificate)
        others = [path for path in files_in(self.rejected) if _OUR_FILE_NAME.fullmatch(path.name) and path != saved]
        # Another shard may be clearing the same folder.
        with suppress(OSError):
            self.trusted.mkdir(exist_ok=True)  # So that there is somewhere to move it to.
            others.sort(key=lambda path: path.stat().st_mtime_ns, reverse=True)
            for path in others[MAX_REJECTED - 1 :]:
                path.unlink()
        return saved


def _save(folder: Path, certificate: x509.Certificate) -> Path:
    for path, each in certificates_in(folder):
        if each == certificate:
            return path
    # The name holds no text from the certificate, and the file appears whole or not at all.
    path = folder / f"{fingerprint(certificate)}.der"
    draft = folder / f".{secrets.token_hex(8)}"
    write_new(draft, to_der(certificate))
    try:
        return draft.replace(path)
    except OSError as error:
        draft.unlink()
        raise PkiError(f"cannot create {shown(path)}: {error.strerror}") from None
