"""The remarks that the gateway adds to a controller's."""

from oarlock.errors import one_line
from oarlock.keys import Key
from oarlock.kube import ApiError
from oarlock.v1 import controller_pb2 as pb


def end(key: Key, message: str) -> pb.Remark:
    return pb.Remark(type=pb.REMARK_TYPE_END, object=str(key), message=one_line(message))


def assumption(key: Key, message: str) -> pb.Remark:
    return pb.Remark(type=pb.REMARK_TYPE_ASSUMPTION, object=str(key), message=one_line(message))


def refusal(key: Key, field: str, message: str) -> pb.Remark:
    return pb.Remark(
        type=pb.REMARK_TYPE_REFUSAL, object=str(key), field=field, message=one_line(message)
    )


def refusal_by_server(key: Key, error: ApiError) -> pb.Remark:
    field = error.causes[0].get("field", "") if error.causes else ""
    return refusal(key, field, f"the API server would refuse it: {error.message}")
