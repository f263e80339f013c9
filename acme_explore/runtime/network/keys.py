"""A run's key, and the TLS settings with which two hosts prove to each other that they have it."""

import datetime
import os
import ssl
import tempfile

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from acme_explore.errors import InputError
from acme_explore.utils import privacy

_KEY_BYTES = 32
# The head shows its certificate to anyone, so that says nothing of the run.
_SUBJECT = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "host")])
# A robot's computer may have no clock that outlasts a power cut.
_VALID_FROM, _VALID_UNTIL = datetime.datetime(1960, 1, 1), datetime.datetime(9999, 1, 1)


def run_key(name: str) -> str:
    """Returns the key of this user's run called `name`. It opens no run of another name."""
    derivation = HKDF(hashes.SHA256(), _KEY_BYTES, salt=None, info=os.fsencode(name))
    return derivation.derive(privacy.user_key()).hex()


def tls_context(key: str, *, is_head: bool) -> ssl.SSLContext:
    """Returns a context that presents the run's certificate, and accepts no other.

    Python has pre-shared keys only from 3.13. So every host makes the same self-signed certificate
    from the key.
    """
    signer = Ed25519PrivateKey.from_private_bytes(bytes.fromhex(key))
    builder = x509.CertificateBuilder(
        _SUBJECT, _SUBJECT, signer.public_key(), 1, _VALID_FROM, _VALID_UNTIL
    )
    pem = serialization.Encoding.PEM
    certificate = builder.sign(signer, None).public_bytes(pem)

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER if is_head else ssl.PROTOCOL_TLS_CLIENT)
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    context.check_hostname, context.verify_mode = False, ssl.CERT_REQUIRED
    context.load_verify_locations(cadata=certificate.decode())
    with tempfile.NamedTemporaryFile() as file:  # `ssl` reads a key only from a file.
        encryption = serialization.BestAvailableEncryption(key.encode())
        file.write(signer.private_bytes(pem, serialization.PrivateFormat.PKCS8, encryption))
        file.write(certificate)
        file.flush()
        context.load_cert_chain(file.name, password=key)
    return context


def other_key(endpoint: str) -> InputError:
    """Returns the refusal for a host whose head does not present the run's certificate."""
    return InputError(
        f"The run at {endpoint} has another key. If it is yours, give --out the same last name as "
        f"there, and copy your key from the machine that started it to {privacy.key_file()}. If "
        "not, set another `port` in the cluster file."
    )
