"""Certificates for loopback servers and their clients."""

import ssl

from support.everprof import run


class Authority:
    def __init__(self, directory, name):
        self.directory = directory
        self.certificate, self.key = self._make(name)

    def _make(self, name, *options):
        certificate, key = self.directory / f"{name}.crt", self.directory / f"{name}.key"
        new_key = "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", key
        run("openssl", "req", "-x509", *new_key, "-out", certificate, "-subj", f"/CN={name}", *options)
        return certificate, key

    def issue(self, name, address="127.0.0.1"):
        """Returns the paths of a certificate and its key."""
        extensions = "-addext", f"subjectAltName=IP:{address}", "-addext", "basicConstraints=CA:FALSE"
        return self._make(name, "-CA", self.certificate, "-CAkey", self.key, *extensions)

    def server_context(self, address="127.0.0.1", wants_client=False):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*self.issue("server", address))
        if wants_client:
            context.verify_mode = ssl.CERT_REQUIRED
            context.load_verify_locations(self.certificate)
        return context
