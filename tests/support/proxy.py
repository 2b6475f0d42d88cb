"""An HTTP proxy on loopback that tunnels to the sandbox, and to nothing else."""

import select
import socket
import threading
from contextlib import contextmanager, suppress


class Proxy:
    def __init__(self, address):
        self.address = address
        self.tunnels = []  # the CONNECT request of each
        self.is_refusing = False


@contextmanager
def proxy_to(sandbox):
    host, port = sandbox.host.split(":")

    def relay(client):
        with suppress(OSError), client:
            proxy.tunnels.append(client.recv(4096).decode())
            if proxy.is_refusing:
                client.sendall(b"HTTP/1.1 403 Forbidden\r\n\r\n")
                return
            with socket.create_connection((host, int(port))) as server:
                client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
                other = {client: server, server: client}
                while (ready := select.select(list(other), [], [])[0][0]) and (
                    data := ready.recv(65536)
                ):
                    other[ready].sendall(data)

    def serve():
        with suppress(OSError):
            while True:
                threading.Thread(target=relay, args=listener.accept()[:1], daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        proxy = Proxy(f"127.0.0.1:{listener.getsockname()[1]}")
        threading.Thread(target=serve, daemon=True).start()
        yield proxy
