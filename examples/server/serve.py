"""Serves a language model on loopback until it is stopped. The model lives in a worker process.

GET /generate?prompt=1,2,3&count=64 gives tokens, and GET /sizes what the model should take.
"""

import argparse
import json
import multiprocessing
import signal
import sys
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, HTTPServer
from multiprocessing.connection import Connection
from urllib.parse import parse_qsl, urlsplit


def work(front: Connection, options: argparse.Namespace) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the front says when to stop
    import torch  # only the worker needs it

    from engine import Engine, make_model

    dtype = torch.bfloat16 if options.device.startswith("cuda") else torch.float32
    engine = Engine(make_model(options.layers, options.heads, options.device, dtype))

    def answer(path: str, query: dict[str, str]) -> object:
        if path == "/sizes":
            return engine.sizes()
        if path != "/generate":
            raise ValueError("ask for /generate or /sizes")
        prompt = [int(token) for token in query.get("prompt", "1").split(",")]
        return engine.generate(prompt, int(query.get("count", "64")), stall=options.stall)

    front.send("ready")
    while True:
        try:
            url = urlsplit(front.recv())
            front.send((HTTPStatus.OK, answer(url.path, dict(parse_qsl(url.query)))))
        except ValueError as problem:
            front.send((HTTPStatus.BAD_REQUEST, str(problem)))
        except (EOFError, ConnectionError):
            return


def serve(worker: Connection, port: int) -> None:
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            worker.send(self.path)
            status, answer = worker.recv()
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(answer).encode())

        def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
            """Stays quiet."""

    with HTTPServer(("127.0.0.1", port), Handler) as server:
        worker.recv()
        print(f"http://127.0.0.1:{server.server_port}", flush=True)
        server.serve_forever()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=8000, help="0 takes a free one")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--layers", type=int, default=8)
    parser.add_argument("--heads", type=int, default=16)
    parser.add_argument("--stall", action="store_true", help="call .item() after every token")
    options = parser.parse_args()

    context = multiprocessing.get_context("spawn")
    worker, front = context.Pipe()
    process = context.Process(target=work, args=(front, options))
    process.start()
    front.close()
    try:
        serve(worker, options.port)
    except EOFError:
        print("The worker has failed.", file=sys.stderr)
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    finally:
        worker.close()
        process.join()
    return 1


if __name__ == "__main__":
    sys.exit(main())
