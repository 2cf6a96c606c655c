"""Usage: redis_client.py SOCKET COUNT. An operation is one pipeline of 400 commands."""

import random
import socket
import sys
import time


def pipeline(chance: random.Random) -> bytes:
    keys = [chance.randrange(50000) for _ in range(100)]
    commands = (f"INCR n:{key}\r\nSADD seen {key}\r\nZINCRBY rank 1 {key}\r\nGET n:{key}\r\n" for key in keys)
    return "".join(commands).encode() + b"PING\r\n"


def main(path: str, count: int) -> None:
    pipelines = [pipeline(random.Random(seed)) for seed in range(100)]
    server = socket.socket(socket.AF_UNIX)
    server.connect(path)
    for number in range(count):
        start, replies = time.time(), b""
        server.sendall(pipelines[number % len(pipelines)])
        while not replies.endswith(b"+PONG\r\n"):
            replies += server.recv(1 << 16) or sys.exit("the server has gone")
        print(start, time.time(), flush=True)


main(sys.argv[1], int(sys.argv[2]))
