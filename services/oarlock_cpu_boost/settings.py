"""The settings of cpu-boost. Each also answers to upstream's environment name."""

from datetime import timedelta
from typing import Annotated

from oarlock.settings import Duration, EnvAlias, ServiceSettings


class CpuBoostSettings(ServiceSettings):
    remove_limits: Annotated[bool, EnvAlias("REMOVE_LIMITS")] = False
    """Take a container's CPU limit away during the boost, where that is safe."""
    boost_on_restart: Annotated[bool, EnvAlias("BOOST_ON_RESTART")] = False
    """Boost a container again when it restarts inside its pod."""
    validate_feature_enabled: Annotated[bool, EnvAlias("VALIDATE_FEATURE_ENABLED")] = True
    """Boost nothing unless the API server offers pods/resize."""
    revert_grace: Duration = timedelta(seconds=30)
    """How long a node may take to restore a pod's original CPU before a Warning Event reports
    it."""
    unschedulable_grace: Duration = timedelta(minutes=1)
    """How long a pod keeps a boosted request that no node has room for."""
