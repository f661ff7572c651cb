"""The kinds that the command and the console ask for by name, beyond those in `oarlock.keys`."""

from oarlock.keys import Kind

DISRUPTION_POLICY = Kind("DisruptionPolicy", "oarlock.dev", "v1alpha1")
KNATIVE_SERVICE = Kind("Service", "serving.knative.dev", "v1")
NODE = Kind("Node", "", "v1")
POD_DISRUPTION_BUDGET = Kind("PodDisruptionBudget", "policy", "v1")
POD_TRANSITION_RULE = Kind("PodTransitionRule", "apps.kusionstack.io", "v1alpha1")
REVISION = Kind("Revision", "serving.knative.dev", "v1")
