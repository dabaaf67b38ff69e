"""An OTLP/gRPC receiver on loopback. Prints each span as a line of JSON.

usage: collector.py PORT [KEY CERTIFICATE]
"""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as messages
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2_grpc as stubs


class Receiver(stubs.TraceServiceServicer):
    def Export(self, request, context):
        for batch in request.resource_spans:
            resource = {it.key: it.value.string_value for it in batch.resource.attributes}
            for span in (span for scope in batch.scope_spans for span in scope.spans):
                line = {
                    "service": resource["service.name"],
                    "name": span.name,
                    "trace": span.trace_id.hex(),
                    "id": span.span_id.hex(),
                    "parent": span.parent_span_id.hex(),
                    "whole": str(span),
                }
                print(json.dumps(line), flush=True)
        return messages.ExportTraceServiceResponse()


port, *pems = sys.argv[1:]
server = grpc.server(ThreadPoolExecutor(1))
stubs.add_TraceServiceServicer_to_server(Receiver(), server)
if pems:
    pair = tuple(Path(pem).read_bytes() for pem in pems)
    server.add_secure_port(f"127.0.0.1:{port}", grpc.ssl_server_credentials([pair]))
else:
    server.add_insecure_port(f"127.0.0.1:{port}")
server.start()
server.wait_for_termination()
