"""What a Service asks for, checked as Knative's webhook would check it."""

from dataclasses import dataclass

from oarlock.fields import dig
from oarlock.keys import Object
from oarlock.objects import annotations, without_nulls
from oarlock_revision.decide.configuration.template import check_template
from oarlock_revision.model.errors import InvalidAnnotation
from oarlock_revision.model.names import AUTOSCALING
from oarlock_revision.model.options import SpecOptions
from oarlock_revision.model.traffic import Target, service_targets


@dataclass(frozen=True)
class ServiceSpec:
    template: Object
    """As it was written."""
    targets: list[Target]
    caveat: str
    """Why its pods do not scale on the metric that the template asks for."""

    @property
    def names_revisions(self) -> bool:
        """The template or a target gives a Revision's name."""
        own_name = dig(self.template, "metadata", "name")
        return bool(own_name) or any(target.revision for target in self.targets)


def parse_service(service: Object, options: SpecOptions) -> ServiceSpec:
    """Raises InvalidSpec for the first fault."""
    for name in sorted(annotations(service)):
        if name.startswith(AUTOSCALING):
            problem = "has no effect here: move it to spec.template.metadata.annotations"
            raise InvalidAnnotation(name, problem)
    caveat = check_template(service, options).scaling.caveat
    return ServiceSpec(without_nulls(service["spec"]["template"]), service_targets(service), caveat)
