"""Drives the Slack mock with Slack's own client."""

import sys
from queue import Queue

from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError
from slack_sdk.http_retry.builtin_handlers import RateLimitErrorRetryHandler
from slack_sdk.socket_mode import SocketModeClient
from slack_sdk.socket_mode.request import SocketModeRequest
from slack_sdk.socket_mode.response import SocketModeResponse


def main(url: str, token: str, app_token: str) -> None:
    web = WebClient(token, base_url=f"{url}/", retry_handlers=[RateLimitErrorRetryHandler()])
    assert web.auth_test()["user_id"] == "U900"
    requests: Queue[SocketModeRequest] = Queue()
    socket = SocketModeClient(app_token, web_client=web)
    socket.socket_mode_request_listeners.append(lambda _, request: requests.put(request))
    socket.connect()
    request = requests.get(timeout=25)
    socket.send_socket_mode_response(SocketModeResponse(request.envelope_id))
    event = request.payload["event"]
    assert (request.type, event["text"]) == ("events_api", "hello")

    channel = event["channel"]
    web.reactions_add(channel=channel, timestamp=event["ts"], name="eyes")
    ts = web.chat_postMessage(channel=channel, text="sent")["ts"]
    web.chat_update(channel=channel, ts=ts, text="edited")
    assert web.files_upload_v2(channel=channel, content="text", filename="a.txt")["file"]["id"] == "F1"
    try:
        web.chat_update(channel=channel, ts=ts, text="é" * 2001)
    except SlackApiError as error:
        assert error.response["error"] == "msg_too_long"
    socket.close()


main(*sys.argv[1:])
