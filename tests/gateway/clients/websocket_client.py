"""Talks to the gateway at ADDRESS with TOKEN, through the `websockets` package."""

import json
import sys
import unittest

from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

check = unittest.TestCase()
address, token = sys.argv[1:]
url = f"ws://{address}/ws"

with check.assertRaisesRegex(InvalidStatus, "401"):
    connect(f"{url}?token=wrong")

with connect(url, additional_headers={"Authorization": f"Bearer {token}"}) as socket:
    check.assertTrue(socket.ping().wait(60))
    request = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "chat.stream", "params": {"message": "Count."}})
    socket.send([request[:10], request[10:]])  # one message in two fragments
    deltas = []
    while "id" not in (frame := json.loads(socket.recv())):
        if frame["method"] == "chat.stream":
            deltas.append(frame["params"]["delta"])
    check.assertEqual("".join(deltas), "one two three")
    check.assertEqual((frame["result"]["reply"], frame["result"]["sessionKey"]), ("one two three", "gateway"))
check.assertEqual(socket.close_code, 1000)
