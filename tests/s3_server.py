"""A moto S3 server on loopback that records requests and can reject or delay them."""

import logging
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import boto3
from moto.s3.models import s3_backends
from moto.server import DomainDispatcherApplication, create_backend_app
from werkzeug.serving import make_server

BUCKET = "music"


class S3Server:
    def __init__(self) -> None:
        self._application = DomainDispatcherApplication(create_backend_app)
        self.http_server = make_server("127.0.0.1", 0, self._handle_request, threaded=True)
        endpoint = f"http://127.0.0.1:{self.http_server.server_port}"
        self.environment = {k: v for k, v in os.environ.items() if not k.startswith("AWS_")} | {
            "AWS_ENDPOINT_URL": endpoint,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": "test",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        """The environment for a process that uses this server and no other."""
        credentials = {"aws_access_key_id": "test", "aws_secret_access_key": "test"}
        self.client = boto3.client("s3", "us-east-1", endpoint_url=endpoint, **credentials)
        self.requests: list[tuple[str, str]] = []
        self.latency_seconds = 0.0
        self.should_reject = lambda request: False
        """Given a WSGI environment, returns whether to answer 503."""

    def upload_files(self, files: dict[str, bytes | str]) -> None:
        for key, content in files.items():
            self.client.put_object(Bucket=BUCKET, Key=key, Body=content)

    def download_files(self) -> dict[str, bytes]:
        keys = [item["Key"] for item in self.client.list_objects_v2(Bucket=BUCKET)["Contents"]]
        return {
            key: self.client.get_object(Bucket=BUCKET, Key=key)["Body"].read()
            for key in keys
            if not key.endswith("/")
        }

    def _handle_request(self, request: dict[str, Any], start_response: Any) -> Any:
        self.requests.append((request["REQUEST_METHOD"], request["PATH_INFO"]))
        time.sleep(self.latency_seconds)
        if self.should_reject(request):
            start_response("503 Service Unavailable", [("Content-Length", "0")])
            return []
        return self._application(request, start_response)


@contextmanager
def start_s3_server() -> Iterator[S3Server]:
    """Yield a running server with the empty bucket `BUCKET`."""
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = S3Server()
    threading.Thread(target=server.http_server.serve_forever, daemon=True).start()
    try:
        server.client.create_bucket(Bucket=BUCKET)
        yield server
    finally:
        server.http_server.shutdown()
        s3_backends.reset()  # moto keeps its objects in module state
