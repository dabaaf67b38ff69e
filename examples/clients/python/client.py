"""Streams a run and asks for a review, on stubs that grpcio-tools generated (see ./run)."""

import os
import sys
from pathlib import Path

import grpc
from glovebox.v1 import executor_pb2, executor_pb2_grpc, review_pb2, review_pb2_grpc, source_pb2


def connect(service: str) -> grpc.Channel:
    ca, key, cert = (Path(os.environ[f"GLOVEBOX_{n}"]).read_bytes() for n in ("CA", "KEY", "CERT"))
    # Only this service's certificate has this name, so the other one cannot pose as it.
    options = [("grpc.ssl_target_name_override", f"{service}.glovebox.internal")]
    address = os.environ[f"GLOVEBOX_{service.upper()}"]
    return grpc.secure_channel(address, grpc.ssl_channel_credentials(ca, key, cert), options)


def main() -> None:
    with connect("executor") as channel:
        program = source_pb2.Program(language="python", code="print(6 * 7)")
        executor = executor_pb2_grpc.ExecutorServiceStub(channel)
        for event in executor.Execute(executor_pb2.ExecuteRequest(program=program)):
            sys.stdout.buffer.write(event.stdout)
            sys.stdout.buffer.flush()
            if event.HasField("result"):
                print(executor_pb2.Outcome.Name(event.result.outcome), event.result.exit_code)

    with connect("reviewer") as channel:
        file = source_pb2.SourceFile(path="app.py", content=Path(sys.argv[1]).read_bytes())
        reviewer = review_pb2_grpc.ReviewServiceStub(channel)
        for finding in reviewer.Review(review_pb2.ReviewRequest(files=[file])).findings:
            print(f"{finding.location.path}:{finding.location.start_line} {finding.rule_id}")


if __name__ == "__main__":
    main()
