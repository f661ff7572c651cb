from oarlock.v1 import observer_pb2 as pb
from oarlock_cli.explain import receivers
from oarlock_cli.facts.overview.receivers import Receiver
from oarlock_cli.options import ClientOptions
from oarlock_cli.output.local_time import LocalTime
from tests.support.cli.builders import START
from tests.support.cli.stories import event


def test_a_dead_letter_has_the_time_of_its_record():
    (record,) = event(0, "BackOff", "Pod/web", "")
    letter = pb.DeadLetter(record=record, error="refused")
    page = receivers.draw([Receiver("pager", dead_letters=1)], [letter], ClientOptions())
    when = LocalTime.current().short(START)
    assert f"  {when}  BackOff of shop/Pod/web: refused" in page.text().plain
