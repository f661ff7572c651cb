"""The issuer's settings."""

from datetime import timedelta
from typing import Self

from pydantic import Field, model_validator

from oarlock.settings import Duration, Settings


class IssuerSettings(Settings):
    certificate_lifetime: Duration = Field(default=timedelta(days=30), ge=timedelta(seconds=10))
    """How long a server's certificate is valid. It is replaced halfway through."""
    authority_lifetime: Duration = Field(default=timedelta(days=730), le=timedelta(days=36500))
    """How long a CA is valid. Its successor is made halfway through."""
    trust_delay: Duration = Field(default=timedelta(hours=1), gt=timedelta())
    """How long each step of a CA's replacement is given to reach every pod."""
    check_period: Duration = Field(default=timedelta(seconds=15), gt=timedelta())
    """How often to look at the Secrets and webhook configurations."""

    @model_validator(mode="after")
    def _rotation_fits(self) -> Self:
        if self.authority_lifetime < max(self.certificate_lifetime, 6 * self.trust_delay):
            raise ValueError(
                "authority-lifetime must be at least certificate-lifetime, and 6 times trust-delay"
            )
        if self.certificate_lifetime < 4 * self.check_period:
            raise ValueError("certificate-lifetime must be at least 4 times check-period")
        return self
