"""What counts as broken in the gateway's overview, so that all commands agree."""

from oarlock.v1 import gateway_pb2 as pb


def is_down(controller: pb.ControllerStatus) -> bool:
    return not any(replica.ready for replica in controller.replicas)


def is_broken(watch: pb.WatchStatus) -> bool:
    return watch.state in (pb.WATCH_STATE_FORBIDDEN, pb.WATCH_STATE_UNAVAILABLE)
