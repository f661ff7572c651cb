"""The gRPC options that every Oarlock process uses."""

import socket
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from grpc_health.v1 import health, health_pb2, health_pb2_grpc

from oarlock.rpc.options import CLIENT, SERVER


@pytest.mark.slow
def test_a_peer_that_stays_away_is_still_dialled_often():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        # gRPC's own back-off passes this by the seventh attempt.
        listener.settimeout(10)
        with grpc.insecure_channel(f"127.0.0.1:{listener.getsockname()[1]}", CLIENT) as channel:
            stub = health_pb2_grpc.HealthStub(channel)
            call = stub.Check.future(health_pb2.HealthCheckRequest(), wait_for_ready=True)
            for _ in range(15):
                listener.accept()[0].close()
            assert call.cancel()


@pytest.mark.slow
def test_a_quiet_stream_is_not_cut_for_its_pings_as_a_default_server_would():
    def how_it_ends(options):
        server = grpc.server(ThreadPoolExecutor(1), options=options)
        health_pb2_grpc.add_HealthServicer_to_server(health.HealthServicer(), server)
        port = server.add_insecure_port("127.0.0.1:0")
        server.start()
        try:
            with grpc.insecure_channel(f"127.0.0.1:{port}", CLIENT) as channel:
                stub = health_pb2_grpc.HealthStub(channel)
                with pytest.raises(grpc.RpcError) as raised:
                    list(stub.Watch(health_pb2.HealthCheckRequest(), timeout=60))
                return raised.value
        finally:
            server.stop(None)

    with ThreadPoolExecutor() as pool:
        ours, default = pool.map(how_it_ends, [SERVER, []])
    assert ours.code() == grpc.StatusCode.DEADLINE_EXCEEDED
    assert "pings" in default.details()
